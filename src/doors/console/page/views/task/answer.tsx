/** A task's question, and the form that answers it. What is typed for one question never reaches another. */
import { useRef, useState } from "preact/hooks";
import { dataOf, type Part, STATE, type TaskStatus } from "../../../../../../protocol/a2a/model.ts";
import { isObject, type JsonObject } from "../../../../../../protocol/json.ts";
import { path } from "../../address.ts";
import { hasDraft, useDraft } from "../../form/draft.tsx";
import { post } from "../../gateway/api.ts";
import { signedIn } from "../../gateway/session.ts";
import { Button, Confirmed, Form, Question } from "../../ui/action.tsx";
import { Parts } from "../../ui/parts.tsx";

interface AnswerProps {
  id: string;
  owner: string | undefined;
  /** The task's status, if that is a question which can be answered here. */
  asked: TaskStatus | undefined;
}

/** A question for which something has been typed stays, until that is sent or discarded. */
export function Answer({ id, owner, asked }: AnswerProps) {
  const [, setEnds] = useState(0);
  const shown = useRef(asked);
  if (!shown.current || !hasDraft(keyOf(id, shown.current))) shown.current = asked;
  const question = shown.current;
  if (!question) return null;
  const isPast = question.timestamp !== asked?.timestamp;
  return (
    <AnswerForm
      key={question.timestamp}
      {...{ id, owner, question, isPast }}
      onEnd={() => setEnds((ends) => ends + 1)}
    />
  );
}

interface FormProps extends Omit<AnswerProps, "asked"> {
  question: TaskStatus;
  isPast: boolean;
  onEnd(): void;
}

function AnswerForm({ id, owner, question, isPast, onEnd }: FormProps) {
  const key = keyOf(id, question);
  const parts = question.message?.parts ?? [];
  const schema = question.state === STATE.inputRequired ? schemaIn(parts) : undefined;
  const example = question.state === STATE.authRequired ? "Say here when you have signed in" : undefined;
  const draft = useDraft({ key, label: "Your answer", schema, example });
  const [isAsking, setAsking] = useState(false);
  const isSending = useRef(false);
  const end = () => {
    draft.forget();
    onEnd();
  };
  const send = async (answer: Part[]) => {
    isSending.current = true;
    await post(path`admin/tasks/${id}/answer`, { parts: answer, since: question.timestamp }).finally(() => {
      isSending.current = false;
    });
    end();
    return "The task has your answer.";
  };
  const asked = (
    <div class="question">
      <Parts parts={schema ? parts.filter(({ data }) => data !== schema) : parts} />
    </div>
  );
  const decline = schema && (
    <Confirmed
      label="Decline"
      isOff={isPast}
      title="Decline to answer?"
      verb="Decline it"
      run={() => send([{ data: { action: "decline" } }])}
    >
      {asked}
    </Confirmed>
  );
  // A form that nobody has touched may be for a question that has only just come under the pointer.
  const run = async () => (hasDraft(key) ? send(draft.parts()) : void setAsking(true));
  return (
    <>
      {asked}
      <Form
        verb="Answer"
        run={run}
        isOff={isPast}
        beside={
          <>
            {decline}
            {draft.modeButton}
          </>
        }
      >
        {draft.fields}
        {owner !== signedIn()?.name && (
          <small>
            You answer in the place of <bdi>{owner}</bdi>, and the trail will say so.
          </small>
        )}
      </Form>
      {isPast && !isSending.current && (
        <div class="caution summary" role="alert">
          The task no longer asks this, so your answer was not sent.
          <Button label="Discard it" press={end} />
        </div>
      )}
      {isAsking && (
        <Question
          title="Accept it with the form as it is?"
          verb="Send the answer"
          run={() => send(draft.parts())}
          close={() => setAsking(false)}
        >
          {asked}
          <Parts parts={draft.parts()} />
        </Question>
      )}
    </>
  );
}

function keyOf(id: string, { timestamp }: TaskStatus): string {
  return `answer ${id} ${timestamp}`;
}

/** A tool's question brings the schema of its answer as a data part. */
function schemaIn(parts: Part[]): JsonObject | undefined {
  const data = dataOf(parts);
  return isObject(data) && data.type === "object" && isObject(data.properties) ? data : undefined;
}
