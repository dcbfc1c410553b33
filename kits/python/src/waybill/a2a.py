"""Guards an agent on `a2a-sdk` 1. It needs the extra `waybill-kit[a2a]`."""

import uuid
from collections.abc import Collection

from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import Event, EventQueue
from a2a.server.tasks import TaskUpdater
from a2a.types import Message, Part, Role, Task, TaskArtifactUpdateEvent, TaskState, TaskStatus, TaskStatusUpdateEvent
from a2a.utils.errors import InternalError, InvalidParamsError
from google.protobuf.json_format import MessageToDict, ParseDict, ParseError

from ._errors import HandleError, WaybillError, log
from ._guard import Receiver, matches, unsigned, working_on
from ._handle import HANDLE_KEY, read_claims
from ._json import Json, is_number
from ._jws import Signer
from ._keys import Jwk, Jwks
from ._payload import Handoff
from ._receipt import RECEIPT_KEY, sign_receipt

__all__ = ["Guard"]

_SKILL_KEY = "waybill/skill"
_CONTEXT_KEY = "waybill/context"
_ENDS_TURN = (
    TaskState.TASK_STATE_COMPLETED,
    TaskState.TASK_STATE_FAILED,
    TaskState.TASK_STATE_CANCELED,
    TaskState.TASK_STATE_INPUT_REQUIRED,
    TaskState.TASK_STATE_REJECTED,
)


class Guard(AgentExecutor):
    """Runs an executor only for a message whose parts, skill and brief are what its handle signs.

    With `signing_key`, each question and result gets a receipt. The other options are those of `verify_handle`.

    Example:
        DefaultRequestHandler(Guard(MyAgent(), jwks=JWKS_URL, audience=MY_URL), InMemoryTaskStore(), card)
    """

    def __init__(
        self,
        executor: AgentExecutor,
        *,
        jwks: Jwks,
        audience: str | Collection[str],
        issuer: str | Collection[str] | None = None,
        leeway: float = 0,
        signing_key: Jwk | str | None = None,
    ) -> None:
        self._executor = executor
        self._receiver = Receiver(jwks=jwks, audience=audience, issuer=issuer, leeway=leeway, signing_key=signing_key)

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        try:
            handoff = await self._admit(context)
        except WaybillError as error:
            refusal = InvalidParamsError if isinstance(error, HandleError) else InternalError
            raise refusal(str(error), {"code": error.code}) from None
        with working_on(handoff):
            if not self._receiver.signer:
                return await self._executor.execute(context, event_queue)
            signing = _SigningQueue(event_queue, context, handoff.handle, self._receiver.signer)
            try:
                await self._executor.execute(context, signing)
            except Exception as error:
                if not signing.has_open_task:
                    raise
                # The SDK would fail the task too, but with no receipt.
                log.exception("The agent failed.")
                task = TaskUpdater(signing, context.task_id or "", context.context_id or "")
                await task.failed(task.new_agent_message([Part(text=str(error) or type(error).__name__)]))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await self._executor.cancel(context, event_queue)

    async def _admit(self, context: RequestContext) -> Handoff:
        message = context.message or Message()
        levels = [context.metadata, MessageToDict(message.metadata)]
        metadata = {**levels[0], **levels[1]}
        handoff = await self._receiver.open(metadata.get(HANDLE_KEY))
        if not matches(_as_received(handoff), [MessageToDict(part) for part in message.parts]):
            raise unsigned("these parts")
        for key, signed in ((_SKILL_KEY, handoff.skill), (_CONTEXT_KEY, _in_doubles(handoff.context))):
            if not all(matches(signed, level[key]) for level in levels if key in level):
                raise unsigned(f"this {key}")
        if handoff.context and _CONTEXT_KEY not in metadata:
            raise unsigned(f"a message without its {_CONTEXT_KEY}")
        if context.current_task and _gateway_task_of(context.current_task) not in (None, handoff.claims["task"]):
            raise HandleError("HANDLE_MALFORMED", "The handle is another task's.")
        # The gateway names no skill to an agent whose card has none, so a missing one is put back and not refused.
        if handoff.skill is not None:
            message.metadata[_SKILL_KEY] = handoff.skill
        return handoff


class _SigningQueue(EventQueue):
    """Follows the task's artifacts as the SDK assembles them, and adds a receipt to the event that ends the turn."""

    def __init__(self, queue: EventQueue, context: RequestContext, handle: str, signer: Signer) -> None:
        self._queue, self._task_id, self._handle, self._signer = queue, context.task_id, handle, signer
        self._artifacts = _artifacts_of(context.current_task or Task())
        self._said: list[Part] = []
        self.has_open_task = context.current_task is not None

    async def enqueue_event(self, event: Event) -> None:
        if isinstance(event, TaskArtifactUpdateEvent):
            artifact = event.artifact
            if not event.append:
                self._artifacts[artifact.artifact_id] = []
            self._artifacts.setdefault(artifact.artifact_id, []).extend(map(MessageToDict, artifact.parts))
        elif isinstance(event, Message):
            self._sign(event, TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=event))
        else:
            if isinstance(event, Task):
                self._artifacts = _artifacts_of(event)
            self.has_open_task = event.status.state not in _ENDS_TURN
            if not self.has_open_task:
                self._repeat_if_bare(event.status)
                self._sign(event, event.status)
            elif event.status.message.role != Role.ROLE_USER:
                self._said.extend(event.status.message.parts)
        await self._queue.enqueue_event(event)

    def _repeat_if_bare(self, status: TaskStatus) -> None:
        """Some agents answer in working statuses alone. A receipt signs none of those, so their words go in the end."""
        has_result = status.state == TaskState.TASK_STATE_COMPLETED and any(self._artifacts.values())
        if self._said and not status.message.parts and not has_result:
            status.message.CopyFrom(Message(message_id=str(uuid.uuid4()), role=Role.ROLE_AGENT, parts=self._said))

    def _sign(self, event: Message | Task | TaskStatusUpdateEvent, status: TaskStatus) -> None:
        event.metadata[RECEIPT_KEY] = sign_receipt(
            self._handle,
            key=self._signer,
            artifacts=[{"parts": parts} for parts in self._artifacts.values()],
            parts=map(MessageToDict, status.message.parts),
            state=status.state,
            task=self._task_id,
        )


def _artifacts_of(task: Task) -> dict[str, list[Json]]:
    return {artifact.artifact_id: [MessageToDict(part) for part in artifact.parts] for artifact in task.artifacts}


def _gateway_task_of(task: Task) -> str | None:
    """The gateway's id for a task, from the handle that began it."""
    handles = (message.metadata[HANDLE_KEY] for message in task.history if HANDLE_KEY in message.metadata)
    return next((read_claims(handle)["task"] for handle in handles), None)


def _as_received(handoff: Handoff) -> list[Json]:
    """The signed parts after the SDK's own decoding, which drops empty fields and respells base64."""
    try:
        return [
            MessageToDict(ParseDict(_in_doubles(part), Part(), ignore_unknown_fields=True)) for part in handoff.parts
        ]
    except (ParseError, ValueError):
        raise unsigned("parts that protobuf can hold") from None


def _in_doubles(value: Json) -> Json:
    """Protobuf holds every number as a double."""
    if isinstance(value, dict):
        return {key: _in_doubles(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_in_doubles(item) for item in value]
    return float(str(value)) if is_number(value) else value
