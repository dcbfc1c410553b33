"""A signer's public keys, given as a JWKS or fetched from its URL."""

import asyncio
import functools
import math
import time
from collections.abc import Mapping

import httpx

from ._errors import WaybillError
from ._http import MAX_READ_SECONDS, Read, checked_url, read_once
from ._json import Json, from_json
from ._shapes import is_object, list_of, object_with

Jwk = Mapping[str, Json]

MAX_JWKS_BYTES = 1 << 20
MAX_CACHE_SECONDS = 60
"""So long a gateway publishes a key before it signs, and so long a revoked one may be accepted."""
MIN_REFETCH_SECONDS = 1
"""Anyone can send an unknown `kid`, and must not make us flood the gateway with that."""

_is_jwks = object_with({"keys": list_of(is_object)})


class RemoteKeys:
    """The cache of one JWKS URL. Callers that miss it at the same time share a request."""

    def __init__(self, url: str, read: Read = read_once) -> None:
        self._url = checked_url(url, "jwks")
        self._read = read
        self._keys: list[Jwk] = []
        self._failure: str | None = None
        self._fetched_at = self._tried_at = -math.inf
        self._fetches: dict[asyncio.AbstractEventLoop, asyncio.Task[None]] = {}

    async def keys_for(self, kid: str) -> list[Jwk]:
        """Raises `LookupError` if the JWKS can't be had. Stale keys are never used, since one may be revoked."""
        if time.monotonic() - self._fetched_at < MAX_CACHE_SECONDS and any(k.get("kid") == kid for k in self._keys):
            return self._keys
        if time.monotonic() - self._tried_at >= MIN_REFETCH_SECONDS:
            loop = asyncio.get_running_loop()
            if loop not in self._fetches:
                self._fetches[loop] = loop.create_task(self._fetch())
                self._fetches[loop].add_done_callback(lambda _: self._fetches.pop(loop))
            await asyncio.shield(self._fetches[loop])
        if self._failure:
            raise LookupError(f"could not be had from the JWKS. {self._failure}")
        return self._keys

    def close(self) -> None:
        """Ends a fetch that nobody waits for any longer."""
        for fetch in self._fetches.values():
            fetch.cancel()

    async def _fetch(self) -> None:
        try:
            self._keys = _keys_in(from_json(await self._read(self._url, MAX_JWKS_BYTES)))
            self._failure, self._fetched_at = None, time.monotonic()
        except httpx.TimeoutException:
            self._failure = f"Its server was silent for {MAX_READ_SECONDS} s."
        except (httpx.HTTPError, ValueError, WaybillError) as error:
            self._failure = str(error) or type(error).__name__
        self._tried_at = time.monotonic()


Jwks = str | Mapping[str, Json] | RemoteKeys

_remote_keys = functools.lru_cache(maxsize=128)(RemoteKeys)


def key_source(jwks: Jwks) -> RemoteKeys | list[Jwk]:
    """Raises `ValueError` for a setting that is neither a JWKS nor a URL."""
    if isinstance(jwks, RemoteKeys):
        return jwks
    return _remote_keys(jwks) if isinstance(jwks, str) else _keys_in(jwks)


def _keys_in(jwks: Json) -> list[Jwk]:
    if not _is_jwks(jwks):
        raise ValueError('A JWKS is an object with a list of "keys".')
    return list(jwks["keys"])
