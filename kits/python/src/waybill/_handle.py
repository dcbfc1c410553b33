"""Verifies a handle, in the steps of docs/handoffs.md."""

import time
from collections.abc import Collection
from typing import TypedDict, cast

from ._errors import HandleError
from ._json import Json, is_number
from ._jws import claims_in, header_in, verify_signature
from ._keys import Jwks
from ._parts import is_part
from ._shapes import either, is_count, is_digest, is_object, is_text, list_of, object_with, one_of

HANDLE_KEY = "waybill/handle"
MAX_HANDLE_BYTES = 65_536


class _OptionalClaims(TypedDict, total=False):
    seen: list[str]
    approvals: list[dict[str, Json]]


class Claims(_OptionalClaims):
    """What a handle says. Its `payload` may hold refs, so read that through `resolve`."""

    v: int
    jti: str
    iat: float
    exp: float
    iss: str
    sub: str
    to: str
    aud: str
    task: str
    contextId: str
    path: list[str]
    parents: list[str]
    budget: dict[str, float]
    payload: dict[str, Json]


is_ref = object_with({"ref": object_with({"sha256": is_digest, "size": is_count, "url": is_text})})
_is_payload = object_with({"parts": list_of(either(is_ref, is_part))}, skill=is_text, context=is_object)
_is_approval = object_with({"kind": one_of("confirm", "approve"), "policy": is_text, "by": is_text, "iat": is_number})
_are_claims = object_with(
    {
        "v": one_of(1),
        **dict.fromkeys(("jti", "iss", "sub", "to", "aud", "task", "contextId"), is_text),
        **dict.fromkeys(("iat", "exp"), is_number),
        "path": list_of(is_text),
        "parents": list_of(is_digest),
        "budget": object_with({"hops": is_count, "deadline": is_number}, tokens=is_number),
        "payload": either(is_ref, _is_payload),
    },
    seen=list_of(is_text),
    approvals=list_of(_is_approval),
)


async def verify_handle(
    handle: object,
    *,
    jwks: Jwks,
    audience: str | Collection[str],
    issuer: str | Collection[str] | None = None,
    leeway: float = 0,
    now: float | None = None,
) -> Claims:
    """Returns a handle's claims, or raises `HandleError`.

    Args:
        jwks: The gateway's JWKS, or its URL.
        audience: Who you are to the gateway: your `audience` setting, else your URL's origin, else your name.
        issuer: The gateway's public URL.
        leeway: Seconds by which the clocks may differ.
        now: When the handle must be valid, in seconds since the epoch.
    """
    if not audience:
        raise ValueError("verify_handle needs an audience, or it would accept anyone's handle.")
    if not isinstance(handle, str):
        raise _fault("MALFORMED", "is missing or not a string.")
    if len(handle) > MAX_HANDLE_BYTES:
        raise _fault("TOO_LARGE", f"is over {MAX_HANDLE_BYTES} bytes.")
    header = header_in(handle)
    if header is None:
        raise _fault("MALFORMED", "is not a compact JWS.")
    if header.get("alg") == "none" or handle.endswith("."):
        raise _fault("UNSIGNED", "is not signed.")
    await verify_signature(handle, jwks, _fault)
    if header.get("typ") != "waybill+jwt":
        raise _fault("MALFORMED", "does not have the typ waybill+jwt.")
    claims = read_claims(handle)
    if issuer is not None and not _is_among(claims["iss"], issuer):
        raise _fault("WRONG_ISSUER", "is from another issuer.")
    if not _is_among(claims["aud"], audience):
        raise _fault("WRONG_AUDIENCE", "is for another audience.")
    if (time.time() if now is None else now) - leeway >= claims["exp"]:
        raise _fault("EXPIRED", "has expired.")
    return claims


def read_claims(handle: object) -> Claims:
    """The claims of a handle that has been verified before."""
    claims = claims_in(handle) if isinstance(handle, str) else None
    if not _are_claims(claims):
        raise _fault("MALFORMED", "does not have the claims of a handle of version 1.")
    return cast(Claims, claims)


def _is_among(value: str, allowed: str | Collection[str]) -> bool:
    return value == allowed if isinstance(allowed, str) else value in allowed


def _fault(reason: str, what: str) -> HandleError:
    return HandleError(f"HANDLE_{reason}", f"The handle {what}")
