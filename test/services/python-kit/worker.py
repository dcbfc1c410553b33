"""A worker whose jobs do as their text says. It stops well when a job says "stop"."""

import asyncio
import os

from waybill import Question, Reply, WaybillError, delegate, work

URL, KEY = os.environ["WAYBILL_URL"], os.environ["CLERK_KEY"]
stop = asyncio.Event()


async def run(job):
    if job.history:
        return f"You said {job.text}."
    match job.text.split()[:2]:
        case ["ask"]:
            return Question("Which?")
        case ["raise"]:
            raise ValueError("Out of stock.")
        case ["file"]:
            return Reply([{"raw": b"\xfb\xff", "filename": "a.bin"}])
        case ["trace"]:
            return job.trace["traceparent"]
        case ["set"]:
            return {1, 2}
        case ["sleep" | "stop" as word, seconds]:
            await job.progress("Sleeping.")
            if word == "stop":
                stop.set()
            try:
                await asyncio.sleep(float(seconds))
            except asyncio.CancelledError:
                print("cancelled", flush=True)
                raise
            return {"delivery": job.delivery}
        case ["delegate", agent]:
            options = {"url": URL, "agent": agent, "key": KEY}
            try:
                child = await delegate(job.handle, job.text.split()[2], **options)
                if child.is_question:
                    child = await delegate(job.handle, "this", task_id=child.task_id, **options)
            except WaybillError as error:
                return error.code
            return child.text
    return job.data or job.text


options = {"url": URL, "agent": "orders", "key": KEY, "signing_key": os.environ["SIGNING_KEY"]}
asyncio.run(work(run, **options, concurrency=2, stop=stop))
