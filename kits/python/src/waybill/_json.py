"""JSON that keeps the value of every number, and its canonical form.

The `rfc8785` package refuses integers over 2**53 and lone surrogates, and a receipt must be able to sign both.
"""

import json
import math
import re
from collections.abc import Mapping
from typing import Any, NoReturn, TypeAlias

Json: TypeAlias = Any
"""What `json.loads` gives. A recursive union would make every reader of a payload narrow each step."""

MAX_DOUBLE_LENGTH = 400
"""No double needs a longer spelling, so the gateway leaves a longer number as it is."""

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(?:\.([0-9]+))?(?:[eE]([+-]?[0-9]+))?")
_SURROGATE = re.compile("[\ud800-\udfff]")


class ExactNumber(float):
    """A number that a float would change, such as `1e400`. It counts as the nearest float, and prints its `digits`."""

    digits: str

    def __new__(cls, digits: str) -> "ExactNumber":
        _decimal_match(digits)
        number = super().__new__(cls, digits)
        number.digits = digits
        return number

    def __reduce__(self) -> tuple[type["ExactNumber"], tuple[str]]:
        return ExactNumber, (self.digits,)

    def __repr__(self) -> str:
        return self.digits


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def from_json(text: str | bytes) -> Json:
    """`json.loads` that rounds no number, and takes neither `NaN` nor any encoding but UTF-8."""
    try:
        decoded = text if isinstance(text, str) else text.decode()
        return json.loads(decoded, parse_float=_read_float, parse_int=_read_int, parse_constant=_refuse)
    except RecursionError:
        raise ValueError("The JSON is nested too deeply.") from None


def to_json(value: Json) -> str:
    """`json.dumps` that keeps the digits of an `ExactNumber`."""
    return _write(value, canonical=False)


def canonical_json(value: Json) -> str:
    """RFC 8785 JSON, except that a number whose value that form would change stays as it was spelled."""
    return _write(value, canonical=True)


def _read_float(digits: str) -> float:
    return ExactNumber(digits) if _is_rounded(digits) else float(digits)


def _read_int(digits: str) -> float:
    # Python takes quadratic time to read a long integer, and refuses a very long one.
    return ExactNumber(digits) if len(digits) > MAX_DOUBLE_LENGTH else int(digits)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"JSON has no {constant}.")


def _write(value: Json, *, canonical: bool) -> str:
    if isinstance(value, str):
        return _quote(value)
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if is_number(value):
        digits = value.digits if isinstance(value, ExactNumber) else json.dumps(value, allow_nan=False)
        return _as_ecmascript(float(digits)) if canonical and not _is_rounded(digits) else digits
    if isinstance(value, list | tuple):
        return "[" + ",".join([_write(item, canonical=canonical) for item in value]) + "]"
    if not isinstance(value, Mapping):
        raise TypeError(f"JSON has no {type(value).__name__}. Convert it to a dict, a list, a string or a number.")
    if not all(isinstance(key, str) for key in value):
        raise TypeError("The keys of a JSON object must be strings.")
    # RFC 8785 §3.2.3 sorts by UTF-16 code units, where Python would sort by code points.
    keys = sorted(value, key=_utf16) if canonical else value
    return "{" + ",".join([f"{_quote(key)}:{_write(value[key], canonical=canonical)}" for key in keys]) + "}"


def _utf16(text: str) -> bytes:
    return text.encode("utf-16-be", "surrogatepass")


def _quote(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)
    if not _SURROGATE.search(quoted):
        return quoted
    # Two chunks may each hold half of a pair. Joined they are one character, as they are in JavaScript.
    paired = _utf16(quoted).decode("utf-16-be", "surrogatepass")
    return _SURROGATE.sub(lambda lone: f"\\u{ord(lone[0]):04x}", paired)


def _decimal_match(digits: str) -> re.Match[str]:
    match = _NUMBER.fullmatch(digits)
    if not match:
        raise ValueError("An ExactNumber takes a number as JSON spells it.")
    return match


def _decimal(digits: str) -> tuple[str, int]:
    """The significant figures of a magnitude, and how many places the point is to the right of their start."""
    whole, fraction, exponent = _decimal_match(digits).groups("")
    figures = (whole + fraction).lstrip("0")
    return (figures.rstrip("0"), len(figures) - len(fraction) + int(exponent or 0)) if figures else ("", 0)


def _is_rounded(digits: str) -> bool:
    if len(digits) > MAX_DOUBLE_LENGTH:
        return True
    nearest = float(digits)
    return math.isinf(nearest) or _decimal(digits) != _decimal(repr(nearest))


def _as_ecmascript(number: float) -> str:
    """RFC 8785 §3.2.2.3. `repr` finds the same figures, and differs in when it uses an exponent."""
    figures, point = _decimal(repr(number))
    sign = "-" if number < 0 else ""
    if not figures:
        return "0"
    if len(figures) <= point <= 21:
        return sign + figures.ljust(point, "0")
    if 0 < point <= 21:
        return f"{sign}{figures[:point]}.{figures[point:]}"
    if -6 < point <= 0:
        return f"{sign}0.{'0' * -point}{figures}"
    return f"{sign}{figures[0]}{'.' if figures[1:] else ''}{figures[1:]}e{point - 1:+}"
