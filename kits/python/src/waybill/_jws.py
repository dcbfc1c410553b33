"""Compact JWS, as handles and receipts use it. PyJWT does the cryptography."""

import hashlib
import re
from collections.abc import Callable, Mapping

import jwt
from jwt.utils import base64url_decode, base64url_encode

from ._json import Json, canonical_json, from_json, to_json
from ._keys import Jwk, Jwks, RemoteKeys, key_source

_CURVES = {"EdDSA": "Ed25519", "ES256": "P-256"}
_COMPACT = re.compile(r"[\w-]+\.[\w-]+\.[\w-]*", re.ASCII)
_ONE_SPELLING = re.compile(r"[\w-]{85}[AQgw]")
"""A JWS is identified by its digest, and base64 decoders accept several encodings of a signature's 64 bytes."""


def sha256(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def header_in(token: str) -> dict[str, Json] | None:
    return _segment(token, 0)


def claims_in(token: str) -> dict[str, Json] | None:
    """Unverified, and with exact numbers, which PyJWT would round."""
    return _segment(token, 1)


async def verify_signature(token: str, jwks: Jwks, fault: Callable[[str, str], Exception]) -> None:
    """Raises `fault(reason, what)`, where the reason is `UNKNOWN_KEY` or `BAD_SIGNATURE`."""
    forged = fault("BAD_SIGNATURE", "was altered, or not signed by its issuer.")
    header = header_in(token) or {}
    alg, kid = str(header.get("alg")), header.get("kid")
    if alg not in _CURVES or "crit" in header:
        raise forged
    source = key_source(jwks)
    try:
        keys = await source.keys_for(str(kid)) if isinstance(source, RemoteKeys) else source
        key = _key_among(keys, kid, alg)
    except LookupError as error:
        raise fault("UNKNOWN_KEY", f"has a key that {error}") from None
    signed, _, signature = token.rpartition(".")
    if not _ONE_SPELLING.fullmatch(signature):
        raise forged
    if not key.Algorithm.verify(signed.encode(), key.key, base64url_decode(signature)):
        raise forged


class Signer:
    """A private JWK, given as a dict or as JSON text. A key that can't sign raises `ValueError` at once."""

    def __init__(self, key: Jwk | str) -> None:
        try:
            jwk = from_json(key) if isinstance(key, str) else dict(key)
            [alg] = [alg for alg, curve in _CURVES.items() if jwk["crv"] == curve and jwk["d"]]
            self._key = jwt.PyJWK(jwk, alg)
        except (jwt.PyJWTError, LookupError, TypeError, ValueError):
            # The cause may quote the key.
            raise ValueError("A receipt is signed with a private JWK, of Ed25519 or P-256.") from None
        self._kid = _id_of(jwk)

    def sign(self, typ: str, claims: Mapping[str, Json]) -> str:
        return jwt.PyJWS().encode(to_json(claims).encode(), self._key, headers={"typ": typ, "kid": self._kid})


def _segment(token: str, index: int) -> dict[str, Json] | None:
    try:
        value = _COMPACT.fullmatch(token) and from_json(base64url_decode(token.split(".")[index]))
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _key_among(keys: list[Jwk], kid: Json, alg: str) -> jwt.PyJWK:
    for key in keys:
        is_for_alg = key.get("crv") == _CURVES[alg] and key.get("alg", alg) == alg and key.get("use", "sig") == "sig"
        if is_for_alg and _id_of(key) == kid:
            try:
                return jwt.PyJWK(_public_members(key), alg)
            except (jwt.PyJWTError, TypeError, ValueError):
                raise LookupError("is damaged in the JWKS.") from None
    raise LookupError("is not in the JWKS.")


def _public_members(key: Jwk) -> dict[str, Json]:
    return {name: key[name] for name in ("crv", "kty", "x", "y") if name in key}


def _id_of(key: Jwk) -> str:
    """Its `kid`, or else its thumbprint (RFC 7638)."""
    if "kid" in key:
        return str(key["kid"])
    return base64url_encode(hashlib.sha256(canonical_json(_public_members(key)).encode()).digest()).decode()
