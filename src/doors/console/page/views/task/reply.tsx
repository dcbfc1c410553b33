/** What a task has given so far, and what can be done about it. Try and a task's own page both show it. */

import { dataOf, isSettled, isTerminal, type Part } from "../../../../../../protocol/a2a/model.ts";
import { attempt } from "../../../../../../protocol/errors.ts";
import { fromJson, toJson } from "../../../../../../protocol/json-text/number.ts";
import { KEY } from "../../../../../../protocol/metadata.ts";
import type { TaskSummary } from "../../../../admin/task-replies.ts";
import { path } from "../../address.ts";
import { post } from "../../gateway/api.ts";
import type { Feed } from "../../gateway/task-feed.ts";
import { Confirmed } from "../../ui/action.tsx";
import { count } from "../../ui/format.ts";
import { Parts } from "../../ui/parts.tsx";
import { TaskLink } from "../../ui/widgets.tsx";
import { Answer } from "./answer.tsx";

interface ReplyProps {
  id: string;
  feed: Feed;
  task: TaskSummary | undefined;
}

export function Reply({ id, feed: { status, metadata, progress, artifacts }, task }: ReplyProps) {
  if (!status) return <p class="loading">Loading…</p>;
  const isWaiting = isSettled(status.state) && !isTerminal(status.state);
  const isAsking = isWaiting && task && !task.awaits;
  const asked = isAsking && !task.parent ? status : undefined;
  const closing = isSettled(status.state) && !asked ? (status.message?.parts ?? []) : [];
  const isSilent = !asked && progress.length + artifacts.size + closing.length === 0;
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
        <Parts key={key} parts={withoutEcho(parts)} />
      ))}
      {closing.length > 0 && (
        <div class={isWaiting ? "question" : undefined}>
          <Parts parts={closing} />
        </div>
      )}
      {isSilent && <p class="muted">{isTerminal(status.state) ? "It gave nothing." : "Nothing yet."}</p>}
      {Array.isArray(stripped) && <Stripped findings={stripped} />}
      {isAsking && task.parent && (
        <p>
          Answer it in <TaskLink id={task.parent}>the task that it is part of</TaskLink>.
        </p>
      )}
      <Answer key="answer" id={id} owner={task?.owner} asked={asked} />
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

/** An MCP server repeats its structured result as text. */
function withoutEcho(parts: Part[]): Part[] {
  const data = toJson(dataOf(parts));
  return data
    ? parts.filter(({ text }) => text === undefined || attempt(() => toJson(fromJson(text))) !== data)
    : parts;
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
