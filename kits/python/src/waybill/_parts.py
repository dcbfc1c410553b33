"""A2A 1.0's parts and states, as JSON."""

import base64
from collections.abc import Iterable, Mapping
from typing import TypedDict, cast

from ._json import Json
from ._shapes import is_object, is_text, object_with

STATES = tuple(
    f"TASK_STATE_{name}"
    for name in "SUBMITTED WORKING COMPLETED FAILED CANCELED INPUT_REQUIRED REJECTED AUTH_REQUIRED".split()
)
"""In the order of their numbers in the protocol, from 1."""

SUBMITTED, WORKING, COMPLETED, FAILED, CANCELED, INPUT_REQUIRED, REJECTED, AUTH_REQUIRED = STATES

_THOUGHT_FLAGS = ("adk_thought", "kagent_thought", "thought", "is_thought", "isThought", "thinking", "reasoning")
_THOUGHT_TYPES = ("thought", "thinking", "reasoning")

_has_part_fields = object_with(
    {}, text=is_text, raw=is_text, url=is_text, filename=is_text, mediaType=is_text, metadata=is_object
)


class Part(TypedDict, total=False):
    """Has exactly one of `text`, `raw` (in base64), `url` and `data`."""

    text: str
    raw: str
    url: str
    data: Json
    filename: str
    mediaType: str
    metadata: dict[str, Json]


def is_part(value: Json) -> bool:
    return _has_part_fields(value) and len(value.keys() & {"text", "raw", "url", "data"}) == 1


def read_part(given: Mapping[str, Json]) -> Part:
    """A program's part as it is sent. `raw` may be bytes."""
    part = dict(given) if isinstance(given, Mapping) else {}
    if isinstance(part.get("raw"), bytes):
        part["raw"] = base64.b64encode(part["raw"]).decode()
    if not is_part(part):
        raise TypeError("A part is a dict with exactly one of text, raw, url and data, as in A2A 1.0's JSON.")
    if "raw" in part:
        part["raw"] = _standard_base64(part["raw"])
    return cast(Part, part)


def read_state(given: str | int) -> str:
    """Takes a state's name in A2A 1.0 or 0.3, or its number."""
    for number, name in enumerate(STATES, 1):
        if given in (name, number) or name == f"TASK_STATE_{given}".upper().replace("-", "_"):
            return name
    raise ValueError(f"{given!r} is no state of an A2A task, such as {COMPLETED}.")


def parts_of(content: Json) -> list[Part]:
    return [{"text": content} if isinstance(content, str) else {"data": content}]


def text_of(parts: Iterable[Part]) -> str:
    return "\n".join(part["text"] for part in parts if "text" in part and not _is_thought(part))


def data_of(parts: Iterable[Part]) -> Json:
    return next((part["data"] for part in parts if "data" in part), None)


def _is_thought(part: Part) -> bool:
    """A2A has no standard mark for a model's reasoning, so these are the marks of several frameworks."""
    marks = part.get("metadata", {})
    return marks.get("type") in _THOUGHT_TYPES or any(str(marks.get(f)) in ("True", "true") for f in _THOUGHT_FLAGS)


def _standard_base64(text: str) -> str:
    bare = text.rstrip("=").replace("-", "+").replace("_", "/")
    padded = bare + "=" * (-len(bare) % 4)
    try:
        base64.b64decode(padded, validate=True)
    except ValueError:
        raise ValueError("A part's raw must be bytes, or text in base64.") from None
    return padded
