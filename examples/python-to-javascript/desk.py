"""A support desk on Pydantic AI. To it, the gateway is an MCP server, and billing's question is a form."""

import os
import sys

from pydantic_ai import (
    Agent,
    ModelMessage,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.function import AgentInfo, FunctionModel

request, answer = sys.argv[1:]


def script(messages: list[ModelMessage], _: AgentInfo) -> ModelResponse:
    """Stands in for a model: it passes on the request, then the result. Name a model in its place for a real one."""
    match messages[-1].parts[-1]:
        case UserPromptPart(content=text):
            return ModelResponse([ToolCallPart("billing__refund", {"message": text})])
        case ToolReturnPart(content=result):
            return ModelResponse([TextPart(f"Billing says: {result}")])
        case other:
            raise RuntimeError(f"The script has no move for {other}")


async def ask_the_clerk(question: str, *_: object) -> dict[str, str]:
    """The question goes to a person, and never to the model. Here the answer is on the command line."""
    print(f"billing asked: {question}\nthe clerk answered: {answer}")
    return {"answer": answer}


url, key = f"{os.environ['WAYBILL_URL']}/mcp", os.environ["WAYBILL_KEY"]
waybill = MCPToolset(url, auth=key, elicitation_handler=ask_the_clerk)
desk = Agent(FunctionModel(script), instructions="Help the customer. Hand refunds to billing.", toolsets=[waybill])
print(f"desk answered: {desk.run_sync(request).output}")
