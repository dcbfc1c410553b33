"""A worker against a stand-in gateway, for what a real one does not do on demand."""

import asyncio

import pytest
from waybill import WaybillError, work

TRACE = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01", "tracestate": "vendor=1"}
REFUSAL = (403, {"code": "FORBIDDEN", "detail": "No more."})


def reports_for(site, run, claim, statuses=(), **options):
    """Offers one claim and refuses the next. The reports get `statuses`, and then 200."""
    claims, statuses, reports = [(200, {"lease": "l", "ttl": 30, "delivery": 1, **claim})], list(statuses), []

    def answer(path, body):
        if "/claim" in path:
            return claims.pop() if claims else REFUSAL
        reports.append(body)
        return (statuses.pop(0) if statuses else 200), {}

    site.answer = answer
    with pytest.raises(WaybillError, match="FORBIDDEN: No more"):
        asyncio.run(asyncio.wait_for(work(run, url=site.url, agent="me", **options), 20))
    return reports


async def trace_of(job):
    return job.trace


def test_a_job_has_the_trace_and_its_result_outlasts_an_outage(site, issuer):
    site.body = issuer.jwks
    reports = reports_for(site, trace_of, {"handle": issuer.handle([]), "trace": TRACE}, [502, 429])
    assert reports == [{"state": "TASK_STATE_COMPLETED", "parts": [{"data": TRACE}]}] * 3


def test_a_forged_handle_is_neither_run_nor_signed_for(site, issuer, stranger):
    site.body = issuer.jwks
    [report] = reports_for(site, trace_of, {"handle": stranger.handle([])}, signing_key=issuer.private)
    assert (report["state"], "receipt" in report) == ("TASK_STATE_FAILED", False)
    assert report["parts"][0]["text"].startswith("HANDLE_UNKNOWN_KEY")


def test_a_job_is_cancelled_when_its_lease_runs_out_in_an_outage(site, issuer, caplog):
    site.body = issuer.jwks
    reports = reports_for(site, lambda _: asyncio.sleep(600), {"handle": issuer.handle([]), "ttl": 0.3}, [503] * 99)
    assert {report["state"] for report in reports} <= {"TASK_STATE_WORKING"}
    assert "The lease ran out" in caplog.text


def test_a_result_that_the_gateway_refuses_fails_the_task(site, issuer):
    site.body = issuer.jwks
    reports = reports_for(site, trace_of, {"handle": issuer.handle([])}, [413])
    assert [report["state"] for report in reports] == ["TASK_STATE_COMPLETED", "TASK_STATE_FAILED"]


def test_a_function_that_is_not_async_is_named_as_the_cause(site, issuer):
    site.body = issuer.jwks
    [report] = reports_for(site, lambda job: job.text, {"handle": issuer.handle([])})
    assert "asyncio.to_thread" in report["parts"][0]["text"]


def test_a_job_that_raises_its_own_cancellation_fails_its_task(site, issuer):
    async def slip(job):
        raise asyncio.CancelledError

    site.body = issuer.jwks
    [report] = reports_for(site, slip, {"handle": issuer.handle([])})
    assert (report["state"], "CancelledError" in report["parts"][0]["text"]) == ("TASK_STATE_FAILED", True)


@pytest.mark.parametrize("raises", [False, True])
def test_no_lone_surrogate_is_reported(site, issuer, raises):
    async def list_folder(job):
        if raises:
            raise OSError("caf\udce9.txt")
        return {"names": ["caf\udce9.txt"]}

    site.body = issuer.jwks
    [report] = reports_for(site, list_folder, {"handle": issuer.handle([])})
    assert (report["state"], report["parts"][0]["text"].isascii()) == ("TASK_STATE_FAILED", True)
