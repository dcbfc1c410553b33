"""A worker's requests, which outlast an outage of the gateway."""

import asyncio
import random
from urllib.parse import quote

import httpx

from .._errors import log
from .._http import Key, body_of, headers_for, refusal_in
from .._json import Json, to_json

MIN_BACKOFF_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 5
MAX_ANSWER_BYTES = 1 << 30


class Connection:
    """Retries each request until it succeeds or is cancelled. A refusal that a retry would repeat is raised."""

    def __init__(self, client: httpx.AsyncClient, *, url: str, agent: str, key: Key) -> None:
        self._client, self._agent, self._key = client, agent, key
        self._inbox = f"{url}/inbox/{quote(agent, safe='')}"

    async def get(self, url: str, max_bytes: int) -> bytes:
        return await self._send(url, None, max_bytes)

    async def post(self, path: str, body: Json) -> bytes:
        return await self._send(f"{self._inbox}/{path}", to_json(body), MAX_ANSWER_BYTES)

    async def _send(self, url: str, body: str | None, max_bytes: int) -> bytes:
        backoff = MIN_BACKOFF_SECONDS
        while True:
            retry_after = ""
            try:
                # A token may expire during an outage, so each try asks for it. What is read needs no login.
                method, headers = ("GET", {}) if body is None else ("POST", await headers_for(self._key))
                async with self._client.stream(method, url, content=body, headers=headers) as response:
                    if response.is_success:
                        return await body_of(response, max_bytes)
                    refusal = refusal_in(response.status_code, await body_of(response, MAX_ANSWER_BYTES))
                if response.status_code < 500 and response.status_code not in (408, 429):
                    raise refusal
                retry_after = response.headers.get("retry-after", "")
                log.warning("%s: %s Trying again.", self._agent, refusal)
            except httpx.RequestError as error:
                log.warning("%s: The gateway could not be reached: %r. Trying again.", self._agent, error)
            await asyncio.sleep(
                max(int(retry_after) if retry_after.isdecimal() else 0, backoff * random.uniform(0.5, 1))
            )
            backoff = min(backoff * 2, MAX_BACKOFF_SECONDS)
