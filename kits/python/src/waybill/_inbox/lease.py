"""The worker's side of one lease."""

import asyncio
import time
from urllib.parse import quote

from .._errors import WaybillError, log
from .._json import Json
from .._parts import WORKING
from .connection import Connection


class Lease:
    def __init__(self, connection: Connection, *, lease_id: str, ttl: float) -> None:
        self._connection = connection
        self._path = f"leases/{quote(lease_id, safe='')}"
        self._ttl = ttl
        self._expires_at = time.monotonic() + ttl
        self._in_order = asyncio.Lock()
        self._is_ending = False
        self._loss: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    @property
    def is_lost(self) -> bool:
        return self._loss.done()

    async def hold(self) -> str:
        """Renews the lease until it is lost, and returns why."""
        renewing = asyncio.create_task(self._renew())
        try:
            while not self._loss.done() and (left := self._expires_at - time.monotonic()) > 0:
                await asyncio.wait([self._loss], timeout=left)
        finally:
            renewing.cancel()
        self._lose("The lease ran out. The gateway was away, or a job blocked the event loop.")
        return self._loss.result()

    async def report(self, report: dict[str, Json]) -> None:
        """Reports arrive in the order in which they were made."""
        async with self._in_order:
            await self._send(report)

    async def progress(self, text: str) -> None:
        try:
            await self.report({"state": WORKING, "parts": [{"text": text}]})
        except WaybillError as error:
            # The job must not take another step before the worker gets to cancel it.
            if error.code == "LEASE_LOST":
                raise asyncio.CancelledError from error
            log.warning("The gateway refused a report of progress. %s", error)

    async def _renew(self) -> None:
        """Renewals bypass the queue of reports, where a large report would delay them."""
        while True:
            await asyncio.sleep(self._ttl / 3)
            try:
                await self._send({"state": WORKING})
            except Exception as error:
                # The next renewal may succeed, and otherwise the lease expires.
                log.debug("A renewal failed: %r", error)

    async def _send(self, report: dict[str, Json]) -> None:
        is_last = report["state"] != WORKING
        self._is_ending |= is_last
        try:
            await self._connection.post(self._path, report)
        except WaybillError as error:
            # A renewal that arrives after the last report is refused too, which doesn't mean that the lease was lost.
            if error.code == "LEASE_LOST" and (is_last or not self._is_ending):
                self._lose(error.message)
            raise
        self._expires_at = time.monotonic() + self._ttl

    def _lose(self, why: str) -> None:
        if not self.is_lost:
            self._loss.set_result(why)
