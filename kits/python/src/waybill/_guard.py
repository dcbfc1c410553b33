"""What the guards of both protocols share."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ._errors import HandleError
from ._handle import verify_handle
from ._json import Json, canonical_json, is_number
from ._jws import Signer
from ._keys import Jwk, Jwks, key_source
from ._payload import Handoff, resolve

_MARKER = re.compile(r"\[held:\d{1,9}\]|\[stripped:[\w-]{1,64}:[a-z2-7]{16}\]", re.ASCII)
"""Stands in the handle for a secret that only the message has."""

running: ContextVar[Handoff | None] = ContextVar("waybill.handoff", default=None)


def current_handoff() -> Handoff:
    """The verified handoff that a guarded agent or tool is working on."""
    handoff = running.get()
    if handoff is None:
        raise RuntimeError("current_handoff() works only inside an agent or a tool that has a guard.")
    return handoff


@contextmanager
def working_on(handoff: Handoff) -> Iterator[None]:
    token = running.set(handoff)
    try:
        yield
    finally:
        running.reset(token)


class Receiver:
    """A guard's settings. Bad ones raise `ValueError` at start, and not at the first request."""

    def __init__(
        self,
        *,
        jwks: Jwks,
        audience: str | Collection[str],
        issuer: str | Collection[str] | None,
        leeway: float,
        signing_key: Jwk | str | None,
    ) -> None:
        if not audience:
            raise ValueError("A guard needs an audience, or it would accept anyone's handle.")
        key_source(jwks)
        self._jwks, self._audience, self._issuer, self._leeway = jwks, audience, issuer, leeway
        self.signer = None if signing_key is None else Signer(signing_key)

    async def open(self, handle: Json) -> Handoff:
        claims = await verify_handle(
            handle, jwks=self._jwks, audience=self._audience, issuer=self._issuer, leeway=self._leeway
        )
        return Handoff(**vars(await resolve(claims)), handle=handle, claims=claims)


def unsigned(what: str) -> HandleError:
    return HandleError("HANDLE_BAD_SIGNATURE", f"The handle does not sign {what}.")


def matches(signed: Json, sent: Json) -> bool:
    """Whether two JSON values are the same, but for the secrets that stand in place of markers."""
    if isinstance(signed, str):
        return _fills(signed, sent) if isinstance(sent, str) else is_number(sent) and bool(_MARKER.fullmatch(signed))
    if isinstance(signed, list):
        return isinstance(sent, list) and len(signed) == len(sent) and all(map(matches, signed, sent))
    if isinstance(signed, dict):
        return isinstance(sent, dict) and len(signed) == len(sent) and _members_match(signed, sent)
    if is_number(signed):
        # An SDK rounds a fraction to a float. An integer that arrives as one must have every digit.
        return is_number(sent) and (signed == sent or _is_same_value(signed, sent))
    return signed is sent


def _is_same_value(signed: float, sent: float) -> bool:
    """`1e23` as a float is not equal to the integer that it spells."""
    try:
        return canonical_json(signed) == canonical_json(sent)
    except ValueError:
        return False


def _members_match(signed: dict[str, Json], sent: dict[str, Json]) -> bool:
    others = [key for key in sent if key not in signed]
    for key, value in signed.items():
        if key in sent:
            if not matches(value, sent[key]):
                return False
            continue
        if not _MARKER.search(key):
            return False
        filled = next((other for other in others if _fills(key, other) and matches(value, sent[other])), None)
        if filled is None:
            return False
        others.remove(filled)
    return True


def _fills(signed: str, sent: str) -> bool:
    """A regular expression with a wildcard for each marker could take exponential time."""
    first, *rest = _MARKER.split(signed)
    if not rest:
        return signed == sent
    *middle, last = rest
    at, end = len(first), len(sent) - len(last)
    if at > end or not sent.startswith(first) or not sent.endswith(last):
        return False
    for literal in middle:
        at = sent.find(literal, at, end)
        if at < 0:
            return False
        at += len(literal)
    return True
