"""Requests to the gateway."""

import functools
import inspect
import ssl
from collections.abc import Awaitable, Callable

import httpx

from ._errors import WaybillError
from ._json import Json, from_json

Key = str | Callable[[], str | Awaitable[str]] | None
"""A caller's key, or a function that returns its access token."""

Read = Callable[[str, int], Awaitable[bytes]]
"""Gets a URL's body, which may have so many bytes at most."""

MAX_READ_SECONDS = 10


@functools.cache
def _tls() -> ssl.SSLContext:
    """Loading the trusted certificates blocks the event loop, so it is done once."""
    return httpx.create_ssl_context()


def new_client(timeout: float) -> httpx.AsyncClient:
    # With a limit on connections, the long polls of a large worker would starve its renewals.
    return httpx.AsyncClient(verify=_tls(), timeout=timeout, limits=httpx.Limits(max_connections=None))


def checked_url(url: str, name: str) -> str:
    if not url.lower().startswith(("http://", "https://")) or not httpx.URL(url).host:
        raise ValueError(f"{name} must be a URL that begins with https:// or http://.")
    return url


async def headers_for(key: Key) -> dict[str, str]:
    token = key() if callable(key) else key
    if inspect.isawaitable(token):
        token = await token
    headers = {"content-type": "application/json"}
    if not token:
        return headers
    # The HTTP library's own error for such a header would quote the key.
    if not (token.isascii() and token.strip().isprintable()):
        raise ValueError("The key has a character that can't be in an HTTP header.")
    return {**headers, "authorization": f"Bearer {token.strip()}"}


async def body_of(response: httpx.Response, max_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > max_bytes:
            raise ValueError(f"The answer is over {max_bytes} bytes.")
    return bytes(body)


async def read_once(url: str, max_bytes: int) -> bytes:
    async with new_client(MAX_READ_SECONDS) as client, client.stream("GET", url) as response:
        if not response.is_success:
            # `raise_for_status` would quote the URL, which may hold a ticket.
            raise httpx.HTTPError(f"The server answered {response.status_code}.")
        return await body_of(response, max_bytes)


def refusal_in(status: int, body: bytes) -> WaybillError:
    """Reads an RFC 9457 problem or a JSON-RPC error. A proxy's error page is neither."""
    problem: Json
    try:
        problem = from_json(body)
    except ValueError:
        problem = None
    match problem:
        case {"code": str(code), "detail": str(message)}:
            return WaybillError(code, message)
        case {"error": {"data": [{"reason": str(code)}, *_], "message": str(message)}}:
            return WaybillError(code, message)
    return WaybillError("AGENT_UNREACHABLE", f"The answer, of status {status}, is not a gateway's. Check the URL.")
