"""A receipt: the signature of whoever took a handoff, over its question or its result."""

import time
from collections.abc import Iterable, Mapping

import httpx

from ._errors import ReceiptError
from ._handle import read_claims
from ._json import Json, is_number
from ._jws import Signer, claims_in, header_in, sha256, verify_signature
from ._keys import Jwk, Jwks
from ._parts import COMPLETED, STATES, read_state
from ._reply import Parts, artifacts_of_result, reply_digest, state_of_result
from ._shapes import is_digest, is_text, object_with, one_of

RECEIPT_KEY = "waybill/receipt"
RECEIPT_TYPE = "waybill-receipt+jwt"
MAX_RECEIPT_BYTES = 4096

_are_claims = object_with(
    {
        "v": one_of(1),
        "iss": is_text,
        "iat": is_number,
        "handle": is_digest,
        "task": is_text,
        "state": one_of(*STATES),
        "reply": is_digest,
    }
)


def sign_receipt(
    handle: str,
    *,
    key: Jwk | str | Signer,
    artifacts: Iterable[Mapping[str, Json]] = (),
    parts: Parts = (),
    result: Mapping[str, Json] | None = None,
    state: str | int | None = None,
    task: str | None = None,
) -> str:
    """Signs a question or a result. Return it under `waybill/receipt`, in A2A's `metadata` or MCP's `_meta`.

    Args:
        handle: The handle that you got, and have verified.
        key: A private JWK, of Ed25519 or P-256, as a dict or as JSON text.
        artifacts: All of an A2A task's artifacts, as JSON.
        parts: The parts of its closing message.
        result: In place of those, an MCP tool's result or its `input_required`, as JSON.
        state: By default what `result` says, or else `TASK_STATE_COMPLETED`.
        task: Your own id for the task. By default, the handle's `jti`.
    """
    signer = key if isinstance(key, Signer) else Signer(key)
    answered = read_claims(handle)
    claims = {"v": 1, "iss": answered["aud"], "iat": int(time.time()), "task": task or answered["jti"]}
    return signer.sign(RECEIPT_TYPE, {**claims, **_subject(handle, artifacts, parts, result, state)})


async def verify_receipt(
    receipt: object,
    *,
    handle: str,
    jwks: Jwks,
    artifacts: Iterable[Mapping[str, Json]] = (),
    parts: Parts = (),
    result: Mapping[str, Json] | None = None,
    state: str | int | None = None,
) -> dict[str, Json]:
    """Returns a receipt's claims if it signs this very reply to this very handle, or raises `ReceiptError`."""
    if not isinstance(receipt, str) or len(receipt) > MAX_RECEIPT_BYTES:
        raise _fault("MALFORMED", f"is no string of {MAX_RECEIPT_BYTES} bytes at most.")
    claims = claims_in(receipt) or {}
    if not _are_claims(claims):
        raise _fault("MALFORMED", "is no compact JWS with a receipt's claims.")
    await verify_signature(receipt, jwks, _fault)
    if (header_in(receipt) or {}).get("typ") != RECEIPT_TYPE:
        raise _fault("MALFORMED", f"does not have the typ {RECEIPT_TYPE}.")
    subject = _subject(handle, artifacts, parts, result, state)
    if claims["handle"] != subject["handle"]:
        raise _fault("WRONG_HANDLE", "is for another handle.")
    if read_claims(handle)["aud"] not in (claims["iss"], _origin_of(claims["iss"])):
        raise _fault("WRONG_ISSUER", "is from another issuer than the handle's audience.")
    if claims["state"] != subject["state"]:
        raise _fault("WRONG_STATE", f"signs {claims['state']}, and the reply is {subject['state']}.")
    if claims["reply"] != subject["reply"]:
        raise _fault("WRONG_CONTENT", "signs other content than the reply has.")
    return claims


def _subject(
    handle: str,
    artifacts: Iterable[Mapping[str, Json]],
    parts: Parts,
    result: Mapping[str, Json] | None,
    state: str | int | None,
) -> dict[str, str]:
    if result is None:
        reply, implied = [*(artifact.get("parts", ()) for artifact in artifacts), parts], COMPLETED
    else:
        reply, implied = artifacts_of_result(result), state_of_result(result)
    ended = implied if state is None else read_state(state)
    return {"handle": sha256(handle), "state": ended, "reply": reply_digest(reply)}


def _origin_of(issuer: str) -> str | None:
    """A gateway under a path signs with its whole public URL, where its handles may name only the origin."""
    try:
        url = httpx.URL(issuer)
    except httpx.InvalidURL:
        return None
    return f"{url.scheme}://{url.netloc.decode()}"


def _fault(reason: str, what: str) -> ReceiptError:
    return ReceiptError(reason, f"The receipt {what}")
