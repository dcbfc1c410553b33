"""The loop that claims an inbox's tasks."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from typing import TypeVar

from .._errors import WaybillError, log
from .._handle import verify_handle
from .._http import Key, checked_url, new_client
from .._json import Json, from_json, is_number
from .._jws import Signer
from .._keys import Jwk, RemoteKeys
from .._parts import FAILED, is_part
from .._payload import resolve_with
from .._receipt import sign_receipt
from .._shapes import is_count, is_object, is_text, list_of, object_with
from .connection import Connection
from .job import Job, Reply, report_of
from .lease import Lease

MAX_SILENCE_SECONDS = 60
"""Longer than a claim's long poll, so a connection that is silent for this long is dead."""

_T = TypeVar("_T")
_is_claim = object_with(
    {"lease": is_text, "handle": is_text, "ttl": is_number, "delivery": is_count},
    parts=list_of(is_part),
    history=list_of(is_object),
    trace=object_with({"traceparent": is_text}, tracestate=is_text),
)


async def work(
    run: Callable[[Job], Awaitable[object]],
    *,
    url: str,
    agent: str,
    key: Key = None,
    skills: Sequence[str] | None = None,
    concurrency: int = 1,
    audience: str | None = None,
    signing_key: Jwk | str | None = None,
    stop: asyncio.Event | None = None,
) -> None:
    """Does an inbox's work until `stop` is set. Raises `WaybillError` if the gateway refuses to let it claim.

    Args:
        run: Returns text, other JSON as data, a `Question` or a `Reply`. Raising fails the task. It is cancelled
            when its lease is lost, as when the task is canceled.
        url: The gateway's URL.
        agent: The inbox's name.
        key: The worker's key, or a function that returns its access token.
        skills: Claims only work for these skills, and work that names no skill.
        concurrency: How many jobs run at once.
        audience: The inbox's `audience` setting, if it has one.
        signing_key: A private JWK, with which each question and result gets a receipt.
        stop: Ends the claims. Jobs that have begun are finished, whereas cancelling `work` cancels them.
    """
    if not isinstance(concurrency, int) or concurrency < 1:
        raise ValueError("concurrency is a whole number from 1.")
    if isinstance(skills, str):
        raise TypeError("skills is a list of ids.")
    base = checked_url(url, "url").rstrip("/")
    signer = None if signing_key is None else Signer(signing_key)
    async with new_client(MAX_SILENCE_SECONDS) as client:
        connection = Connection(client, url=base, agent=agent, key=key)
        with closing(RemoteKeys(f"{base}/.well-known/jwks.json", connection.get)) as keys:
            worker = _Worker(run, connection, keys, audience or agent, signer, {"skills": skills} if skills else {})
            await worker.run_loops(concurrency, stop or asyncio.Event())


@dataclass(frozen=True)
class _Worker:
    run: Callable[[Job], Awaitable[object]]
    connection: Connection
    keys: RemoteKeys
    audience: str
    signer: Signer | None
    wanted: dict[str, Json]

    async def run_loops(self, count: int, stop: asyncio.Event) -> None:
        async with _started(stop.wait()) as stopping:
            # Each loop ends well before the first refusal is raised, so that no job is cut short.
            ends = await asyncio.gather(*(self._loop(stop, stopping) for _ in range(count)), return_exceptions=True)
        for end in ends:
            if end is not None:
                raise end

    async def _loop(self, stop: asyncio.Event, stopping: asyncio.Task[bool]) -> None:
        try:
            while not stop.is_set() and not stopping.done():
                async with _started(self.connection.post("claim?wait=25s", self.wanted)) as claiming:
                    await asyncio.wait([claiming, stopping], return_when=asyncio.FIRST_COMPLETED)
                if not claiming.cancelled() and claiming.result():
                    await self._serve(_read_claim(claiming.result()))
        except Exception:
            stopping.cancel()
            raise

    async def _serve(self, claim: Json) -> None:
        lease = Lease(self.connection, lease_id=claim["lease"], ttl=claim["ttl"])
        async with _started(lease.hold()) as holding, _started(self._take_turn(claim, lease)) as turn:
            await asyncio.wait([holding, turn], return_when=asyncio.FIRST_COMPLETED)
        if not holding.cancelled():
            log.warning("%s: LEASE_LOST: %s", self.audience, holding.result())
        elif not turn.cancelled() and turn.exception():
            log.error("%s: A job's end could not be reported. %s", self.audience, turn.exception())

    async def _take_turn(self, claim: Json, lease: Lease) -> None:
        job = None
        try:
            job = await self._open(claim, lease)
            running = self.run(job)
            if not inspect.isawaitable(running):
                raise TypeError("work takes an async function. Call blocking code from it with asyncio.to_thread.")
            async with _started(running) as ran:
                await asyncio.wait([ran])
            if ran.cancelled():
                raise RuntimeError("The job raised CancelledError, although its task was not canceled.")
            await self._close(lease, job, ran.result())
        except Exception as error:
            if not lease.is_lost:
                log.exception("%s: A job failed.", self.audience)
                cause = str(error).encode(errors="backslashreplace").decode() or type(error).__name__
                await self._close(lease, job, Reply([{"text": cause}], FAILED))

    async def _open(self, claim: Json, lease: Lease) -> Job:
        claims = await verify_handle(claim["handle"], jwks=self.keys, audience=self.audience)
        payload = await resolve_with(self.connection.get, claims)
        return Job(
            # The claim has parts of its own only if the handle has markers in place of secrets.
            parts=claim.get("parts", payload.parts),
            skill=payload.skill,
            context=payload.context,
            handle=claim["handle"],
            claims=claims,
            history=claim.get("history", []),
            delivery=claim["delivery"],
            trace=claim.get("trace"),
            progress=lease.progress,
        )

    async def _close(self, lease: Lease, job: Job | None, returned: object) -> None:
        report = report_of(returned)
        # A handle that has not verified gets no receipt.
        if self.signer and job:
            report["receipt"] = sign_receipt(job.handle, key=self.signer, **report)
        await lease.report(report)


def _read_claim(body: bytes) -> Json:
    try:
        claim = from_json(body)
    except ValueError:
        claim = None
    if not _is_claim(claim):
        raise WaybillError("INVALID_PARAMS", "The answer to a claim is not a gateway's. Check the URL.")
    return claim


@asynccontextmanager
async def _started(awaitable: Awaitable[_T]) -> AsyncIterator[asyncio.Task[_T]]:
    """A task that does not outlive the block. `TaskGroup` needs Python 3.11."""
    task = asyncio.ensure_future(awaitable)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])
