"""The stand-in of a2a_1_agent.py, on a2a-sdk 0.3."""

import sys

from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2ARESTFastAPIApplication, A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentSkill,
    ContentTypeNotSupportedError,
    DataPart,
    FilePart,
    FileWithBytes,
    FileWithUri,
    TextPart,
)
from a2a.utils import new_agent_text_message, new_task
from a2a.utils.errors import ServerError
from serving import serve

BINDING = sys.argv[1]


class Travel(AgentExecutor):
    async def execute(self, context, queue):
        words = context.get_user_input()
        if words == "greet":
            return await queue.enqueue_event(new_agent_text_message("Hello!", context.context_id))
        if words == "raise":
            raise ServerError(ContentTypeNotSupportedError(message="I read only text."))
        if not context.current_task:
            await queue.enqueue_event(new_task(context.message))
        task = TaskUpdater(queue, context.task_id, context.context_id)

        def saying(text):
            return task.new_agent_message([TextPart(text=text)])

        if context.current_task:
            await task.add_artifact([TextPart(text=f"Booked for {words}.")], name="booking")
        elif words == "ask":
            return await task.requires_input(saying("Which day?"), final=True)
        elif words == "fail":
            return await task.failed(saying("No seats are left."))
        elif words == "reject":
            return await task.reject(saying("I book no cruises."))
        elif words == "chunks":
            await task.start_work(saying("Writing."))
            await task.add_artifact([TextPart(text="Day 1. ")], "plan", name="plan")
            await task.add_artifact([TextPart(text="Day 2.")], "plan", append=True, last_chunk=True)
        elif words == "files":
            await task.add_artifact(
                [TextPart(text="Your trip"), DataPart(data={"price": 12.5, "stops": ["Oslo", None]})]
            )
            ticket = FileWithBytes(bytes="iVBORw==", mime_type="image/png", name="ticket.png")
            link = FileWithUri(uri="https://maps.example/oslo.pdf", mime_type="application/pdf", name="oslo.pdf")
            await task.add_artifact([FilePart(file=ticket), FilePart(file=link)], name="papers", metadata={"pages": 2})
        else:
            await task.add_artifact(context.message.parts, name="echo")
        await task.complete()

    async def cancel(self, context, queue):
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


def app_at(url):
    card = AgentCard(
        name="Travel",
        description="Books trips.",
        version="1.2.0",
        url=url,
        preferred_transport=BINDING,
        capabilities=AgentCapabilities(streaming=True),
        default_input_modes=["text/plain", "application/json", "application/pdf"],
        default_output_modes=["text/plain", "application/json"],
        skills=[AgentSkill(id="book", name="Book", description="Books a trip.", tags=["travel"], examples=["Oslo"])],
    )
    application = A2AStarletteApplication if BINDING == "JSONRPC" else A2ARESTFastAPIApplication
    return application(card, DefaultRequestHandler(Travel(), InMemoryTaskStore())).build()


serve(app_at)
