import asyncio

import pytest
from fastmcp import Client, Context, FastMCP
from mcp.types import ElicitRequest, ElicitRequestFormParams, ElicitResult, InputRequiredResult
from waybill.fastmcp import Guard

ARGUMENTS = {"to": "Bob", "account": 1234567890123456789}


def bank(issuer, **options):
    mcp = FastMCP("Bank", middleware=[Guard(jwks=issuer.jwks, audience="me", **options)])
    mcp.resource("bank://rate", name="rate")(lambda: "2%")
    mcp.prompt(lambda: "Be brief.", name="style")
    mcp.tool(lambda to, account: "Refunded.", name="refund")

    @mcp.tool
    async def pay(to: str, account: int, ctx: Context) -> str:
        return f"Paid {to} at {(await ctx.read_resource('bank://rate')).contents[0].content}."

    @mcp.tool
    def close(account: int, ctx: Context) -> str | InputRequiredResult:
        if ctx.input_responses:
            return f"{account}, {ctx.request_state}: {ctx.input_responses['sure'].content}"
        schema = {"type": "object", "properties": {"sure": {"type": "boolean"}}}
        request = ElicitRequest(params=ElicitRequestFormParams(message="Sure?", requested_schema=schema))
        return InputRequiredResult(input_requests={"sure": request}, request_state="draft")

    return mcp


def using(mcp, act):
    async def run():
        async with Client(mcp, elicitation_handler=lambda *_: None) as client:
            return await act(client)

    return asyncio.run(run())


def call(mcp, name, arguments, handle, **meta):
    meta = {"waybill/handle": handle, **meta}
    return using(mcp, lambda client: client.call_tool_mcp(name, arguments, meta=meta)).content[0].text


def test_only_the_signed_call_is_run(issuer, stranger):
    mcp, handle = bank(issuer), issuer.handle([{"data": ARGUMENTS}], skill="pay")
    assert call(mcp, "pay", ARGUMENTS, handle) == "Paid Bob at 2%."
    refusals = [
        call(mcp, "refund", ARGUMENTS, handle),
        call(mcp, "pay", {**ARGUMENTS, "to": "Eve"}, handle),
        call(mcp, "pay", {**ARGUMENTS, "account": ARGUMENTS["account"] + 1}, handle),
        call(mcp, "pay", ARGUMENTS, handle, **{"waybill/context": {"summary": "Twice."}}),
        call(mcp, "pay", ARGUMENTS, None),
        call(mcp, "pay", ARGUMENTS, stranger.handle([{"data": ARGUMENTS}], skill="pay")),
    ]
    codes = [text.partition(":")[0] for text in refusals]
    assert codes == [*["HANDLE_BAD_SIGNATURE"] * 4, "HANDLE_MALFORMED", "HANDLE_UNKNOWN_KEY"]


def test_a_later_round_needs_the_signed_answer_and_the_first_arguments(issuer):
    def signed(part, **claims):
        return issuer.handle([part], skill="close", **claims)

    async def rounds(client):
        def close(account, handle, **more):
            options = {"meta": {"waybill/handle": handle}, "allow_input_required": True, **more}
            return client.session.call_tool("close", {"account": account}, **options)

        async def answer(account, handle, state, content=None):
            responses = {"sure": ElicitResult(action="accept", content=content)}
            return (await close(account, handle, input_responses=responses, request_state=state)).content[0].text

        first, yes, sure = signed({"data": {"account": 1}}), signed({"text": "yes"}), {"sure": True}
        state = (await close(1, first)).request_state
        assert await answer(1, yes, state, sure) == "1, draft: {'sure': True}"
        refusals = [
            await answer(1, signed({"text": "no"}), state, sure),
            await answer(1, signed({"text": "yes"}, task="another"), state, sure),
            await answer(1, first, state),
            await answer(2, yes, None, sure),
        ]
        assert [text.partition(":")[0] for text in refusals] == ["HANDLE_BAD_SIGNATURE"] * 4
        for forged in (state, '{"task":"t","used":[],"tool_state":null}'):
            with pytest.raises(Exception, match="requestState"):
                await answer(2, yes, forged, sure)

    using(bank(issuer), rounds)


@pytest.mark.parametrize("read", [lambda c: c.read_resource("bank://rate"), lambda c: c.get_prompt("style")])
def test_reads_are_refused_unless_they_are_allowed(issuer, read):
    with pytest.raises(Exception, match="allow_reads"):
        using(bank(issuer), read)
    assert using(bank(issuer, allow_reads=True), read)
