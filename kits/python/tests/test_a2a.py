import asyncio
import uuid

import pytest
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Part, SendMessageRequest
from a2a.utils.errors import InvalidParamsError
from google.protobuf.json_format import ParseDict
from waybill import current_handoff, verify_receipt
from waybill.a2a import Guard

PARTS = [{"text": "Pay Bob"}, {"data": {"amount": 1}}]


class Asker(AgentExecutor):
    def __init__(self):
        self.handoffs = []

    async def execute(self, context, event_queue):
        self.handoffs.append(current_handoff())
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        await TaskUpdater(event_queue, context.task_id, context.context_id).requires_input()

    async def cancel(self, context, event_queue):
        pass


def converse(issuer, agent, *turns):
    async def run():
        handler = DefaultRequestHandler(Guard(agent, jwks=issuer.jwks, audience="me"), InMemoryTaskStore(), AgentCard())
        ids = {}
        for parts, metadata in turns:
            message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": parts, "metadata": metadata, **ids}
            request = ParseDict({"message": message}, SendMessageRequest())
            task = await handler.on_message_send(request, ServerCallContext())
            ids = {"taskId": task.id, "contextId": task.context_id}

    asyncio.run(run())


@pytest.mark.parametrize(
    ("parts", "metadata"),
    [
        ([{"text": "Pay Eve"}, PARTS[1]], {}),
        ([PARTS[0], {"data": {"amount": True}}], {}),
        ([PARTS[0], {"data": {"amount": 1, "to": "Eve"}}], {}),
        ([*PARTS, {"text": "and Eve"}], {}),
        (PARTS[:1], {}),
        (PARTS, {"waybill/skill": "refund"}),
        (PARTS, {"waybill/context": {"summary": "Twice."}}),
        (PARTS, {"waybill/context": None}),
        (PARTS, {"waybill/handle": None}),
    ],
)
def test_a_message_that_differs_from_its_handle_is_not_run(issuer, parts, metadata):
    agent, brief = Asker(), {"summary": "Once."}
    signed = {"waybill/handle": issuer.handle(PARTS, skill="pay", context=brief), "waybill/context": brief}
    converse(issuer, agent, (PARTS, signed))
    changed = {key: value for key, value in {**signed, **metadata}.items() if value is not None}
    with pytest.raises(InvalidParamsError, match="HANDLE_"):
        converse(issuer, agent, (parts, changed))
    assert len(agent.handoffs) == 1


def test_an_answer_for_another_task_is_not_run(issuer):
    agent = Asker()
    turns = [(PARTS, {"waybill/handle": issuer.handle(PARTS, task=task)}) for task in ("one", "one", "other")]
    with pytest.raises(InvalidParamsError, match="another task's"):
        converse(issuer, agent, *turns)
    assert len(agent.handoffs) == 2


def test_only_a_marker_may_be_filled(issuer):
    agent = Asker()
    metadata = {"waybill/handle": issuer.handle([{"text": "Use [held:1] at [held:2], not [stripped:jwt]."}])}
    converse(issuer, agent, ([{"text": "Use this at that, not [stripped:jwt]."}], metadata))
    for text in ("Use this on that, not [stripped:jwt].", "Use this at that, not it.", "Use at , not [stripped:jwt]."):
        with pytest.raises(InvalidParamsError, match="HANDLE_BAD_SIGNATURE"):
            converse(issuer, agent, ([{"text": text}], metadata))
    assert len(agent.handoffs) == 1


def test_a_bad_setting_is_refused_at_start(issuer):
    for options in ({"audience": ""}, {"jwks": "jwks.json"}, {"jwks": {}}, {"signing_key": ""}):
        with pytest.raises(ValueError):
            Guard(Asker(), **{"jwks": issuer.jwks, "audience": "me", **options})


def test_an_answer_in_working_statuses_is_in_the_signed_end(issuer):
    class Mutterer(Asker):
        async def execute(self, context, event_queue):
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
            task = TaskUpdater(event_queue, context.task_id, context.context_id)
            for text in ("It is", "4."):
                await task.start_work(task.new_agent_message([Part(text=text)]))
            await task.complete()

    async def run():
        guard = Guard(Mutterer(), jwks=issuer.jwks, audience="me", signing_key=issuer.private)
        handle = issuer.handle(PARTS)
        message = {"messageId": "m", "role": "ROLE_USER", "parts": PARTS, "metadata": {"waybill/handle": handle}}
        request = ParseDict({"message": message}, SendMessageRequest())
        handler = DefaultRequestHandler(guard, InMemoryTaskStore(), AgentCard())
        task = await handler.on_message_send(request, ServerCallContext())
        parts = [{"text": part.text} for part in task.status.message.parts]
        await verify_receipt(task.metadata["waybill/receipt"], handle=handle, jwks=issuer.jwks, parts=parts)
        return parts

    assert asyncio.run(run()) == [{"text": "It is"}, {"text": "4."}]
