"""A handle's request, with each spilled piece back in its place."""

from dataclasses import dataclass, field

import httpx

from ._errors import HandleError, WaybillError
from ._handle import Claims, is_ref
from ._http import Read, read_once
from ._json import Json, from_json
from ._jws import sha256
from ._parts import Part, data_of, is_part, text_of
from ._shapes import is_object, is_text, list_of, object_with

_is_whole = object_with({"parts": list_of(is_part)}, skill=is_text, context=is_object)


@dataclass(frozen=True, kw_only=True)
class Payload:
    """The request that a handle signs. `context` is the brief."""

    parts: list[Part] = field(repr=False)
    skill: str | None
    context: dict[str, Json] | None = field(repr=False)

    @property
    def text(self) -> str:
        """The text parts, joined by newlines."""
        return text_of(self.parts)

    @property
    def data(self) -> Json:
        """The first data part, or `None`. A tool's arguments are here."""
        return data_of(self.parts)


@dataclass(frozen=True, kw_only=True)
class Handoff(Payload):
    """A request, with the verified handle that it came under."""

    handle: str = field(repr=False)
    claims: Claims = field(repr=False)


async def resolve(claims: Claims) -> Payload:
    """Returns the payload of verified claims. It fetches each ref, and checks it against its signed digest.

    Raises `HandleError` for a piece that is not the signed one, and `WaybillError` for one that can't be fetched.
    """
    return await resolve_with(read_once, claims)


async def resolve_with(read: Read, claims: Claims) -> Payload:
    payload = claims["payload"]
    if is_ref(payload):
        whole = await _piece(payload, read)
    else:
        whole = {**payload, "parts": [await _piece(part, read) for part in payload["parts"]]}
        if "context" in payload:
            whole["context"] = await _piece(payload["context"], read)
    if not _is_whole(whole):
        raise HandleError("HANDLE_MALFORMED", "The handle's spilled pieces do not make a payload.")
    return Payload(parts=whole["parts"], skill=whole.get("skill"), context=whole.get("context"))


async def _piece(piece: Json, read: Read) -> Json:
    if not is_ref(piece):
        return piece
    ref = piece["ref"]
    altered = HandleError("HANDLE_BAD_SIGNATURE", "A spilled piece does not have the digest that its handle names.")
    try:
        blob = await read(ref["url"], ref["size"])
    except ValueError:
        raise altered from None
    except httpx.HTTPError as error:
        advice = "Resolve it within its turn, from where the gateway's publicUrl can be reached."
        raise WaybillError("AGENT_UNREACHABLE", f"A spilled piece could not be fetched: {error!r}. {advice}") from error
    if sha256(blob) != ref["sha256"]:
        raise altered
    return from_json(blob)
