/** What a task has given so far, and what can be done about it. Try and a task's own page both show it. */

import {
  dataOf,
  isSettled,
  isTerminal,
  type Part,
  STATE,
  type TaskStatus,
} from "../../../../../../protocol/a2a/model.ts";
import { isObject, type JsonObject } from "../../../../../../protocol/json.ts";
import { KEY } from "../../../../../../protocol/metadata.ts";
import type { TaskSummary } from "../../../../admin/task-replies.ts";
import { path } from "../../address.ts";
import { useDraft } from "../../form/draft.tsx";
import { post } from "../../gateway/api.ts";
import { session } from "../../gateway/session.ts";
import type { Feed } from "../../gateway/task-feed.ts";
import { Confirmed, Form } from "../../ui/action.tsx";
import { count } from "../../ui/format.ts";
import { Parts } from "../../ui/parts.tsx";
import { TaskLink } from "../../ui/widgets.tsx";

interface ReplyProps {
  id: string;
  feed: Feed;
  task: TaskSummary | undefined;
}

export function Reply({ id, feed: { status, metadata, progress, artifacts }, task }: ReplyProps) {
  if (!status) return <p class="loading">Loading…</p>;
  const closing = isSettled(status.state) ? (status.message?.parts ?? []) : [];
  const schema = status.state === STATE.inputRequired ? schemaIn(closing) : undefined;
  const isAsking = isSettled(status.state) && !isTerminal(status.state) && task && !task.awaits;
  const isSilent = progress.length + artifacts.size + closing.length === 0;
  const stripped = metadata?.[KEY.stripped];
  return (
    <>
      {task?.isEscalated && (
        <p class="caution">
          It has failed, and waits for an operator. <a href="#/escalations">Resolve it.</a>
        </p>
      )}
      {task?.awaits === "approve" && (
        <p class="caution">
          It waits for approval. <a href="#/approvals">Review it.</a>
        </p>
      )}
      {progress.length > 0 && (
        <div class="progress" role="log">
          {progress.map(({ messageId, parts }) => (
            <Parts key={messageId} parts={parts} />
          ))}
        </div>
      )}
      {[...artifacts].map(([key, { parts }]) => (
        <Parts key={key} parts={parts} />
      ))}
      {closing.length > 0 && (
        <div class={isTerminal(status.state) ? undefined : "question"}>
          <Parts parts={schema ? closing.filter(({ data }) => data !== schema) : closing} />
        </div>
      )}
      {isSilent && <p class="muted">{isTerminal(status.state) ? "It gave nothing." : "Nothing yet."}</p>}
      {Array.isArray(stripped) && <Stripped findings={stripped} />}
      {isAsking &&
        (task.parent ? (
          <p>
            Answer it in <TaskLink id={task.parent}>the task that it is part of</TaskLink>.
          </p>
        ) : (
          <Answer key={status.timestamp} {...{ id, status, schema }} owner={task.owner} />
        ))}
    </>
  );
}

function Stripped({ findings }: { findings: { path: string; rule: string }[] }) {
  return (
    <p class="caution">
      The boundary stripped {count(findings.length, "secret")}:{" "}
      {findings.map(({ path, rule }) => `${rule} at ${path}`).join(", ")}.
    </p>
  );
}

function Answer({ id, status, schema, owner }: { id: string; status: TaskStatus; schema?: JsonObject; owner: string }) {
  const since = status.timestamp;
  const example = status.state === STATE.authRequired ? "Say here when you have signed in" : undefined;
  const draft = useDraft({ key: `answer ${id} ${since}`, label: "Your answer", schema, example });
  const isOwn = session.value.state === "in" && session.value.name === owner;
  const run = async () => {
    await post(path`admin/tasks/${id}/answer`, { parts: draft.parts(), since });
    return "The task has your answer.";
  };
  return (
    <Form verb="Answer" run={run} beside={draft.modeButton}>
      {draft.fields}
      {!isOwn && (
        <small>
          You answer in the place of <bdi>{owner}</bdi>, and the trail will say so.
        </small>
      )}
    </Form>
  );
}

export function Cancel({ id, feed: { status } }: Omit<ReplyProps, "task">) {
  const run = async () => {
    await post(path`admin/tasks/${id}/cancel`);
    return "The task is canceled.";
  };
  return (
    <Confirmed
      label="Cancel"
      look="danger"
      isOff={!status || isTerminal(status.state)}
      title="Cancel this task?"
      verb="Cancel the task"
      run={run}
    >
      <p>
        The task <code>{id}</code> ends for good, with all tasks under it. What its agent has done so far is not undone.
      </p>
    </Confirmed>
  );
}

/** A tool's question brings the schema of its answer as a data part. */
function schemaIn(parts: Part[]): JsonObject | undefined {
  const data = dataOf(parts);
  return isObject(data) && data.type === "object" && isObject(data.properties) ? data : undefined;
}
