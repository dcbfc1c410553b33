"""The vectors that the TypeScript kit passes, read from the manual."""

import asyncio
import json
from pathlib import Path

import pytest
from waybill import HandleError, ReceiptError, from_json, resolve, verify_handle, verify_receipt

VECTORS = Path(__file__).parents[3] / "docs" / "vectors"
HANDLES, RECEIPTS = (json.loads((VECTORS / name).read_bytes()) for name in ("handles.json", "receipts.json"))


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])


def verify(handle, **changes):
    options = {name: HANDLES[name] for name in ("jwks", "issuer", "audience", "now")}
    return asyncio.run(verify_handle(handle, **{**options, **changes}))


def code_of(handle, **changes):
    with pytest.raises(HandleError) as raised:
        verify(handle, **changes)
    return raised.value.code


def check(case):
    options = {"handle": ".".join(RECEIPTS["handle"]), "jwks": RECEIPTS["jwks"], "state": case["state"]}
    return asyncio.run(verify_receipt(".".join(case["segments"]), **options, **from_json(case["reply"])))


@each(HANDLES["valid"])
def test_a_valid_handle_gives_its_claims(case):
    assert verify(".".join(case["segments"])) == case["claims"]


@each(HANDLES["invalid"])
def test_an_invalid_handle_gives_its_code(case):
    assert code_of(".".join(case["segments"])) == case["code"]


def test_what_is_over_the_cap_is_refused_unopened():
    assert [code_of("a" * 65_536), code_of("a" * 65_537)] == ["HANDLE_MALFORMED", "HANDLE_TOO_LARGE"]


@pytest.mark.parametrize("handle", [None, 7, b"a.b.c", {}, "", "..", "é.é.é", "W10.e30.AA", "W1tb" * 9000 + ".e30.AA"])
def test_what_is_no_handle_is_malformed(handle):
    assert code_of(handle) == "HANDLE_MALFORMED"


def test_an_audience_is_not_matched_as_a_substring():
    handle = ".".join(HANDLES["valid"][0]["segments"])
    assert code_of(handle, audience=HANDLES["audience"] + ".example") == "HANDLE_WRONG_AUDIENCE"
    assert verify(handle, audience=["other", HANDLES["audience"]])["aud"] == HANDLES["audience"]


@each([case for case in HANDLES["valid"] if "blobs" in case])
def test_a_ref_resolves_only_to_its_blob(case, site):
    claims = verify(".".join(case["segments"]))
    [blob], payload = case["blobs"], claims["payload"]
    (payload.get("ref") or payload["parts"][0]["ref"])["url"] = site.url
    site.body = blob["blob"].encode()
    assert asyncio.run(resolve(claims)).parts[0] == blob["piece"].get("parts", [blob["piece"]])[0]
    for altered in (site.body[:-1] + b" ", site.body + b" "):
        site.body = altered
        with pytest.raises(HandleError, match="HANDLE_BAD_SIGNATURE"):
            asyncio.run(resolve(claims))


@each(RECEIPTS["valid"])
def test_a_valid_receipt_gives_its_claims(case):
    assert check(case) == case["claims"]


@each(RECEIPTS["invalid"])
def test_an_invalid_receipt_gives_its_reason(case):
    with pytest.raises(ReceiptError) as raised:
        check(case)
    assert (raised.value.code, raised.value.reason) == ("RECEIPT_INVALID", case["reason"])
