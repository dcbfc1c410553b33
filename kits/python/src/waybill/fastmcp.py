"""Guards a server on FastMCP 4. It needs the extra `waybill-kit[fastmcp]`."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from fastmcp.exceptions import FastMCPError, PromptError, ResourceError, ToolError
from fastmcp.prompts import PromptResult
from fastmcp.server.dependencies import fastmcp_request_ctx
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.tools.base import InputRequiredToolResult, ToolResult
from mcp.types import CallToolRequestParams, GetPromptRequestParams, InputRequiredResult, ReadResourceRequestParams
from pydantic import BaseModel

from ._errors import WaybillError, log
from ._guard import Receiver, matches, running, unsigned, working_on
from ._handle import HANDLE_KEY
from ._json import MAX_DOUBLE_LENGTH, Json, from_json, to_json
from ._keys import Jwk, Jwks
from ._payload import Handoff
from ._receipt import RECEIPT_KEY, sign_receipt

__all__ = ["Guard"]

_Params = TypeVar("_Params")
_Reply = TypeVar("_Reply", ToolResult, InputRequiredResult)
_NO_READS = "HANDLE_MALFORMED: Only tool calls have a handle. To serve this without one, set the guard's allow_reads."
_DECIMAL = re.compile(r"(?:\+|(-))?0*([0-9]*)(?:(\.[0-9]+)|\.)?(e[+-]?[0-9]+)?")
_BOOLEANS = {"yes": True, "true": True, "no": False, "false": False}


@dataclass(frozen=True)
class _Rounds:
    """What a call's earlier rounds leave in `requestState`, which the SDK seals to the tool and its arguments."""

    task: str
    used: list[str]
    """The `jti` of each handle so far. None of those can be the answer to a later question."""
    tool_state: str | None


class Guard(Middleware):
    """Runs a tool only for a call whose name, arguments and answer are what its handle signs.

    With `signing_key`, each question and result gets a receipt. Resources and prompts come with no handle, so they are
    refused unless `allow_reads` is set. The other options are those of `verify_handle`.

    Example:
        FastMCP("Prices", middleware=[Guard(jwks=JWKS_URL, audience=MY_URL)])
    """

    def __init__(
        self,
        *,
        jwks: Jwks,
        audience: str | Collection[str],
        issuer: str | Collection[str] | None = None,
        leeway: float = 0,
        signing_key: Jwk | str | None = None,
        allow_reads: bool = False,
    ) -> None:
        self._receiver = Receiver(jwks=jwks, audience=audience, issuer=issuer, leeway=leeway, signing_key=signing_key)
        self._allow_reads = allow_reads

    async def on_call_tool(
        self,
        context: MiddlewareContext[CallToolRequestParams],
        call_next: CallNext[CallToolRequestParams, ToolResult],
    ) -> ToolResult:
        if _is_from_a_tool(context):
            return await call_next(context)
        try:
            handoff = await self._receiver.open(_meta_of(context).get(HANDLE_KEY))
            rounds = _admit(context.message, _meta_of(context), handoff)
        except WaybillError as error:
            # The refusal has no receipt, so a gateway that requires one does not pass its words on.
            log.warning("A tool call was refused. %s", error)
            raise ToolError(str(error)) from None
        try:
            with working_on(handoff), _showing_state(rounds.tool_state):
                result = await call_next(context)
        except FastMCPError as error:
            if not self._receiver.signer:
                raise
            # FastMCP would send the same result, but with no receipt.
            result = ToolResult(str(error), is_error=True)
        return self._finish(result, handoff, rounds)

    async def check_resource_access(self, context: MiddlewareContext[ReadResourceRequestParams]) -> None:
        if not (self._allow_reads or _is_from_a_tool(context)):
            raise ResourceError(_NO_READS)

    async def on_get_prompt(
        self,
        context: MiddlewareContext[GetPromptRequestParams],
        call_next: CallNext[GetPromptRequestParams, PromptResult],
    ) -> PromptResult:
        if not (self._allow_reads or _is_from_a_tool(context)):
            raise PromptError(_NO_READS)
        return await call_next(context)

    def _finish(self, result: ToolResult, handoff: Handoff, rounds: _Rounds) -> ToolResult:
        if isinstance(result, InputRequiredToolResult):
            kept = _Rounds(rounds.task, [*rounds.used, handoff.claims["jti"]], result.input_required.request_state)
            question = result.input_required.model_copy(update={"request_state": to_json(vars(kept))})
            return InputRequiredToolResult(self._signed(question, _as_json(question), handoff))
        # A call that became a background task has no result yet.
        if not isinstance(result, ToolResult) or not self._receiver.signer:
            return result
        content = [_as_json(block) for block in result.content]
        sent = {"content": content, "structuredContent": result.structured_content, "isError": result.is_error}
        return self._signed(result, sent, handoff)

    def _signed(self, reply: _Reply, sent: Json, handoff: Handoff) -> _Reply:
        """Returns a copy, since a tool or a cache may give the same object to other calls."""
        if not self._receiver.signer:
            return reply
        receipt = sign_receipt(handoff.handle, key=self._receiver.signer, result=sent)
        return reply.model_copy(update={"meta": {**(reply.meta or {}), RECEIPT_KEY: receipt}})


def _as_json(model: BaseModel) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def _meta_of(context: MiddlewareContext[_Params]) -> dict[str, Json]:
    request = context.fastmcp_context.request_context if context.fastmcp_context else None
    return (request.meta if request else None) or {}


def _is_from_a_tool(context: MiddlewareContext[_Params]) -> bool:
    """A tool that has been admitted may use its own server's tools and resources, within the same request."""
    handoff = running.get()
    return handoff is not None and handoff.handle == _meta_of(context).get(HANDLE_KEY)


@contextmanager
def _showing_state(state: str | None) -> Iterator[None]:
    """Gives the tool its own state back. `Context.request_state` reads the SDK's raw params, and not the message."""
    request = fastmcp_request_ctx.get()
    if request and request._srctx.params:
        params = {**request._srctx.params, "requestState": state}
        request = replace(request, _srctx=replace(request._srctx, params=params))
    token = fastmcp_request_ctx.set(request)
    try:
        yield
    finally:
        fastmcp_request_ctx.reset(token)


def _admit(call: CallToolRequestParams, meta: dict[str, Json], handoff: Handoff) -> _Rounds:
    if call.name != handoff.skill:
        raise unsigned("a call of this tool")
    if not matches(handoff.context or {}, meta.get("waybill/context") or {}):
        raise unsigned("this waybill/context")
    answers = [_as_json(response) for response in (call.input_responses or {}).values()]
    if call.request_state is None:
        if answers:
            raise unsigned("an answer, since the tool has not asked")
        if not matches(handoff.data or {}, call.arguments or {}):
            raise unsigned("these arguments")
        return _Rounds(handoff.claims["task"], [], None)
    # A later round's handle signs the answer alone. The sealed state shows that the arguments have passed before.
    match _parsed(call.request_state):
        case {"task": task, "used": used, "tool_state": tool_state} if task == handoff.claims["task"]:
            rounds = _Rounds(task, used, tool_state)
        case _:
            raise unsigned("a round of this call")
    if len(answers) > 1:
        raise unsigned("several answers. Ask one question a round")
    if answers and (handoff.claims["jti"] in rounds.used or not _signs_answer(handoff, answers[0])):
        raise unsigned("this answer")
    return rounds


def _signs_answer(handoff: Handoff, answer: dict[str, Json]) -> bool:
    """The handle has the caller's own data or words, from which the gateway has made an MCP answer."""
    word = handoff.text.strip().lower()
    given = _parsed(handoff.text) if handoff.data is None else handoff.data
    action, content = answer.get("action"), answer.get("content")
    if matches(given, answer):
        return True
    if action == "accept" and content:
        values = list(content.values())
        spelled = (handoff.text, given, _typed(word))
        return matches(given, content) or (len(values) == 1 and any(matches(one, values[0]) for one in spelled))
    if isinstance(given, dict) and given.get("action") in ("decline", "cancel"):
        return bool(action == given["action"])
    return action == {"decline": "decline", "no": "decline", "false": "decline", "cancel": "cancel"}.get(word, "accept")


def _typed(word: str) -> Json:
    """The boolean or the number that the gateway reads a word as, where the form asks for one."""
    if len(word) <= MAX_DOUBLE_LENGTH and re.search("[0-9]", word) and (decimal := _DECIMAL.fullmatch(word)):
        sign, whole, fraction, exponent = decimal.groups("")
        return from_json(f"{sign}{whole or 0}{fraction}{exponent}")
    return _BOOLEANS.get(word, word)


def _parsed(text: str) -> Json:
    try:
        return from_json(text)
    except ValueError:
        return text
