"""Checks of the shape of JSON, small enough to spare the kit a schema library."""

import re
from collections.abc import Callable, Mapping

from ._json import Json, is_number

Shape = Callable[[Json], bool]


def is_text(value: Json) -> bool:
    return isinstance(value, str)


def is_object(value: Json) -> bool:
    return isinstance(value, dict)


def is_count(value: Json) -> bool:
    return is_number(value) and value >= 0 and value % 1 == 0


def is_digest(value: Json) -> bool:
    return isinstance(value, str) and re.fullmatch("[0-9a-f]{64}", value) is not None


def one_of(*allowed: object) -> Shape:
    return lambda value: not isinstance(value, bool) and value in allowed


def either(*shapes: Shape) -> Shape:
    return lambda value: any(fits(value) for fits in shapes)


def list_of(fits: Shape) -> Shape:
    return lambda value: isinstance(value, list) and all(map(fits, value))


def object_with(required: Mapping[str, Shape], **optional: Shape) -> Shape:
    """Fields that the shape does not name are allowed."""
    fields = {**required, **optional}
    return lambda value: (
        isinstance(value, dict)
        and required.keys() <= value.keys()
        and all(fits(value[name]) for name, fits in fields.items() if name in value)
    )
