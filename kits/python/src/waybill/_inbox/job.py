"""What a worker's function gets, and what it returns."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from .._json import Json, from_json, to_json
from .._parts import COMPLETED, INPUT_REQUIRED, SUBMITTED, WORKING, parts_of, read_part, read_state
from .._payload import Handoff


@dataclass(frozen=True, kw_only=True)
class Job(Handoff):
    """One turn of a task, read from its verified handle."""

    history: list[dict[str, Json]] = field(repr=False)
    """The earlier messages as `{role, parts}`, if this one answers a question. Otherwise it is empty."""
    delivery: int
    """Counts from 1. Above 1, another worker may have done some of the work. `claims["jti"]` is the same each time."""
    trace: dict[str, str] | None
    """The W3C `traceparent` and `tracestate`, as a carrier for OpenTelemetry's `extract`."""
    progress: Callable[[str], Awaitable[None]] = field(repr=False)
    """Reports progress, and returns once the gateway has accepted or refused the report."""


@dataclass(frozen=True)
class Reply:
    """Ends a turn with several parts, with files, or in another state."""

    parts: Sequence[Mapping[str, Json]]
    state: str = COMPLETED


@dataclass(frozen=True)
class Question:
    """Asks the caller. The answer comes as a new job, which any worker may get."""

    text: str


def report_of(returned: object) -> dict[str, Json]:
    if isinstance(returned, Question):
        reply = Reply([{"text": returned.text}], INPUT_REQUIRED)
    elif isinstance(returned, Reply):
        reply = returned
    else:
        reply = Reply([] if returned is None else parts_of(returned))
    state = read_state(reply.state)
    if state in (SUBMITTED, WORKING):
        raise ValueError(f"A job can't end as {state}.")
    # What is signed must be what is sent, even if the program goes on to change its own objects.
    parts = from_json(to_json([read_part(part) for part in reply.parts]))
    try:
        json.dumps(parts, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise ValueError("The result has a lone surrogate, which clients refuse. Send such text as bytes.") from None
    return {"state": state, "parts": parts}
