"""Starts a child task under a handle, and waits for its turn to end."""

import asyncio
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote

import httpx

from ._errors import HandleError, WaybillError
from ._handle import HANDLE_KEY, read_claims
from ._http import MAX_READ_SECONDS, Key, checked_url, headers_for, new_client, refusal_in
from ._json import Json, from_json, to_json
from ._parts import (
    CANCELED,
    COMPLETED,
    FAILED,
    REJECTED,
    SUBMITTED,
    WORKING,
    Part,
    data_of,
    parts_of,
    read_part,
    text_of,
)
from ._reply import Parts

POLL_SECONDS = 0.5


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A child's result or its question. `task` is the whole A2A task, as JSON."""

    task_id: str
    state: str
    parts: list[Part]
    task: dict[str, Json]

    @property
    def is_question(self) -> bool:
        return self.state != COMPLETED

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def data(self) -> Json:
        return data_of(self.parts)


async def delegate(
    handle: str,
    content: Json = None,
    *,
    url: str,
    agent: str,
    key: Key = None,
    parts: Parts | None = None,
    skill: str | None = None,
    context: Mapping[str, Json] | None = None,
    task_id: str | None = None,
) -> Outcome:
    """Has another agent do some of the work. Raises `WaybillError` if the gateway refuses, or if the child fails.

    Args:
        handle: The handle of the turn that you are working on.
        content: Text, or other JSON as data. For anything else, give `parts`.
        url: The gateway's URL.
        agent: An agent in your `handsOffTo`.
        key: The key of your `caller`, or a function that returns its access token.
        context: A brief for the child.
        task_id: The child whose question this answers.
    """
    if (content is None) == (parts is None):
        raise TypeError("delegate takes either content or parts.")
    endpoint = f"{checked_url(url, 'url').rstrip('/')}/agents/{quote(agent, safe='')}/a2a"
    metadata = {HANDLE_KEY: handle, "waybill/skill": skill, "waybill/context": context}
    message = {
        "messageId": str(uuid.uuid4()),
        "role": "ROLE_USER",
        "parts": parts_of(content) if parts is None else [read_part(part) for part in parts],
        "metadata": {name: value for name, value in metadata.items() if value is not None},
        **({"taskId": task_id} if task_id else {}),
    }
    # The child has its parent's deadline, and the gateway answers by then.
    async with new_client(max(read_claims(handle)["exp"] - time.time(), 0) + MAX_READ_SECONDS) as client:
        task = (await _call(client, endpoint, key, "SendMessage", {"message": message}))["task"]
        while task["status"]["state"] in (SUBMITTED, WORKING):
            await asyncio.sleep(POLL_SECONDS)
            task = await _call(client, endpoint, key, "GetTask", {"id": task["id"]})
    return _outcome_of(task)


async def _call(client: httpx.AsyncClient, endpoint: str, key: Key, method: str, params: Json) -> Json:
    request = to_json({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    headers = {**await headers_for(key), "a2a-version": "1.0"}
    try:
        response = await client.post(endpoint, content=request, headers=headers)
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        raise WaybillError("AGENT_UNREACHABLE", f"The gateway could not be reached: {error!r}.") from error
    except httpx.HTTPError as error:
        raise WaybillError("OUTCOME_UNKNOWN", f"The gateway's answer was lost: {error!r}.") from error
    try:
        return from_json(response.content)["result"]
    except (LookupError, TypeError, ValueError):
        refusal = refusal_in(response.status_code, response.content)
    raise HandleError(refusal.code, refusal.message) if refusal.code.startswith("HANDLE_") else refusal


def _outcome_of(task: dict[str, Json]) -> Outcome:
    state = task["status"]["state"]
    closing = task["status"].get("message", {}).get("parts", [])
    if state in (FAILED, REJECTED, CANCELED):
        code = task.get("metadata", {}).get("waybill/error", {}).get("code")
        fallback = "CANCELED" if state == CANCELED else "AGENT_ERROR"
        raise WaybillError(code or fallback, text_of(closing) or f"The child task ended as {state}.")
    results = [part for artifact in task.get("artifacts", []) for part in artifact["parts"]]
    parts = (results or closing) if state == COMPLETED else closing
    return Outcome(task_id=task["id"], state=state, parts=parts, task=task)
