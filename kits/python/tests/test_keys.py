import asyncio
import time

import pytest
from waybill import HandleError, sign_receipt, verify_handle


@pytest.fixture
def skip(monkeypatch):
    """Moves the clock forward by some seconds."""

    def by(seconds):
        before = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: before() + seconds)

    return by


def codes(signer, url, count=1):
    async def one():
        try:
            return (await verify_handle(signer.handle([]), jwks=url, audience="me"))["sub"]
        except HandleError as error:
            return error.code

    async def together():
        return set(await asyncio.gather(*(one() for _ in range(count))))

    return asyncio.run(together())


def test_callers_share_one_fetch_and_its_cache(issuer, site, skip):
    site.body = issuer.jwks
    assert codes(issuer, site.url, 20) == {"ann"}
    skip(30)
    assert codes(issuer, site.url) == {"ann"}
    assert site.requests == 1


def test_an_unknown_kid_is_fetched_for_but_not_each_time(issuer, stranger, site, skip):
    site.body = issuer.jwks
    started = time.monotonic()
    assert {code for _ in range(20) for code in codes(stranger, site.url)} == {"HANDLE_UNKNOWN_KEY"}
    assert site.requests <= 1 + time.monotonic() - started
    site.body = stranger.jwks
    skip(1)
    assert codes(stranger, site.url) == {"ann"}


@pytest.mark.parametrize(
    ("status", "body"),
    [(200, {"keys": []}), (503, b""), (200, b"<html>"), (200, {"keys": [7]}), (200, b" " * 2**21)],
    ids=["revoked", "down", "no JSON", "no JWKS", "too large"],
)
def test_a_key_is_not_used_after_a_minute(issuer, site, skip, status, body):
    site.body = issuer.jwks
    assert codes(issuer, site.url) == {"ann"}
    site.status, site.body = status, body
    skip(60)
    assert codes(issuer, site.url, 2) == codes(issuer, site.url) == {"HANDLE_UNKNOWN_KEY"}


def test_a_key_that_cannot_sign_is_refused_and_not_quoted(issuer):
    for key in (issuer.jwks["keys"][0], {**issuer.private, "crv": "X25519"}, issuer.private["d"], "[]", None):
        with pytest.raises(ValueError, match=r"^A receipt is signed with a private JWK, of Ed25519 or P-256\.$"):
            sign_receipt(issuer.handle([]), key=key)


@pytest.mark.parametrize(
    "part",
    [{}, "text", {"text": "a", "url": "b"}, {"raw": "!"}, {"data": float("nan")}, {"data": {1: 2}}, {"data": {1}}],
)
def test_a_part_that_cannot_be_sent_is_not_signed(issuer, part):
    with pytest.raises((TypeError, ValueError)):
        sign_receipt(issuer.handle([]), key=issuer.private, parts=[part])
