"""Stand-ins for a team's agent and server, which ask, fail and send files behind guards that sign."""

import os

from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, Part
from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.utilities.types import File, Image
from mcp.types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult
from starlette.applications import Starlette
from starlette.routing import Mount
from waybill import a2a, current_handoff, fastmcp

URL = os.environ["OWN_URL"]
GUARD = {
    "jwks": f"{os.environ['WAYBILL_URL']}/.well-known/jwks.json",
    "audience": URL,
    "signing_key": os.environ["SIGNING_KEY"],
}


class Echo(AgentExecutor):
    async def execute(self, context, queue):
        if not context.current_task:
            await queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(queue, context.task_id, context.context_id)
        await task.add_artifact([Part(text="You said: ")], context.message.message_id)
        await task.add_artifact(list(context.message.parts), context.message.message_id, append=True)
        if context.get_user_input() == "raise":
            raise ValueError("Out of stock.")
        if context.get_user_input() == "ask":
            return await task.requires_input(task.new_agent_message([Part(text="Which?")]))
        await task.complete(task.new_agent_message([Part(text="Done.")]))

    async def cancel(self, context, queue):
        pass


def agent(name, streaming):
    interface = AgentInterface(url=f"{URL}/{name}/", protocol_binding="JSONRPC", protocol_version="1.0")
    card = AgentCard(name=name, supported_interfaces=[interface], capabilities=AgentCapabilities(streaming=streaming))
    handler = DefaultRequestHandler(a2a.Guard(Echo(), **GUARD), InMemoryTaskStore(), card)
    return Mount(f"/{name}", routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])


mcp = FastMCP("Shop", middleware=[fastmcp.Guard(**GUARD)])


@mcp.tool
def echo(value: dict) -> dict:
    return value


@mcp.tool
def length(url: str) -> str:
    return f"{len(url)}, {'held' if '[held:' in current_handoff().data['url'] else 'in the clear'}"


@mcp.tool
def files():
    return ["Here.", Image(data=b"\x89PNG", format="png"), File(data=b"\xfb\xff", name="a é", format="pdf")]


@mcp.tool
def fail(count: int = 0):
    raise ToolError("Out of stock.")


@mcp.tool
def order(item: str, ctx: Context) -> str | InputRequiredResult:
    if answers := ctx.input_responses:
        return f"{item}: {answers['count'].action} {answers['count'].content}"
    schema = {"type": "object", "properties": {"count": {"type": "integer"}}}
    request = ElicitRequest(params=ElicitRequestFormParams(message="How many?", requested_schema=schema))
    return InputRequiredResult(input_requests={"count": request})


shop = mcp.http_app()
app = Starlette(routes=[agent("streamed", True), agent("polled", False), Mount("/", shop)], lifespan=shop.lifespan)
