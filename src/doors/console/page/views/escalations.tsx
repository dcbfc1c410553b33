import { useState } from "preact/hooks";
import { spelledOut } from "../../../../../protocol/invisible.ts";
import { path, withQuery } from "../address.ts";
import { useDraft } from "../form/draft.tsx";
import { post } from "../gateway/api.ts";
import type { AgentList, EscalationList, SkillList } from "../gateway/replies.ts";
import { useResource } from "../gateway/resource.ts";
import { Action, Confirmed } from "../ui/action.tsx";
import { count } from "../ui/format.ts";
import { Parts } from "../ui/parts.tsx";
import { Card, type Queued, QueuePage } from "../ui/queue.tsx";
import { Facts, Field, Pager, TaskLink, Time } from "../ui/widgets.tsx";

type Escalation = EscalationList["escalations"][number];

const DOUBTS: Record<string, string> = {
  unknown: "The work may have run: the request was sent, and its answer was lost. Another try may do it twice.",
  failed: "The agent began the work before it failed. Another try may do a part of it twice.",
};

export function EscalationsView({ pageToken }: { pageToken?: string }) {
  const list = useResource<EscalationList>(withQuery("admin/escalations", { pageToken }));
  const { escalations = [], total = 0, nextPageToken } = list.data ?? {};
  return (
    <QueuePage
      title="Escalations"
      about={`${count(total, "escalation waits", "escalations wait")} for an operator.`}
      list={list}
      items={escalations.toReversed()}
      // A task that fails anew is a new case, which has yet to be read.
      keyOf={({ taskId, since }) => `${taskId} ${since}`}
      mayBeBeyond={({ since }) => nextPageToken !== undefined && since <= (escalations.at(-1)?.since ?? "")}
      hint={
        <>
          A task comes here when an agent with <code>{"onFailure: { then: escalate }"}</code> fails it.
        </>
      }
      card={(entry) => <EscalationCard {...entry} key={entry.key} />}
    >
      <Pager field="pageToken" now={pageToken} next={nextPageToken} />
    </QueuePage>
  );
}

function EscalationCard({ item, isGone }: Queued<Escalation>) {
  const { taskId, owner, agent, skill, since, failure, parts = [], outputSchema } = item;
  const [done, setDone] = useState<string>();
  const [to, setTo] = useState<Destination>({ agent: "", skill: "" });
  const answer = useDraft({ key: `result ${taskId}`, label: "Your answer", schema: outputSchema });
  const call = spelledOut(skill === undefined ? agent : `${agent}/${skill}`);
  const outcome = done ?? (isGone ? "no longer waits" : undefined);
  const isOff = outcome !== undefined;
  const order = async (resolution: object, past: string, words: string) => {
    await post(path`admin/escalations/${taskId}`, { ...resolution, since });
    setDone(past);
    return `The task of ${owner} ${words}`;
  };
  const retry = () =>
    order({ action: "retry" }, "retried", `is sent to ${agent} again. If that fails, it comes back here.`);
  const target = to.skill ? `${to.agent}/${to.skill}` : to.agent;
  const reroute = () =>
    order({ action: "reroute", to: target }, "rerouted", `is sent to ${target}. If that fails, it comes back here.`);
  const doubt = failure?.fate !== "unsent" && <p class="caution">{DOUBTS[failure?.fate ?? ""] ?? DOUBTS.unknown}</p>;
  const what = (
    <>
      <p>
        <bdi>{owner}</bdi> has called <code>{call}</code> with:
      </p>
      <div class="quoted">
        <Parts parts={parts} />
      </div>
    </>
  );
  return (
    <Card title={call} outcome={outcome}>
      <Facts of={{ Caller: <bdi>{owner}</bdi>, Since: <Time at={since} />, Task: <TaskLink id={taskId} /> }} />
      <Parts parts={parts} />
      {failure && (
        <p class="alert">
          <code>{failure.code}</code> {failure.message}
        </p>
      )}
      {doubt}
      <div class="actions">
        {doubt ? (
          <Confirmed label="Retry" look="primary" isOff={isOff} title="Run it again?" verb="Run it again" run={retry}>
            {what}
            {doubt}
          </Confirmed>
        ) : (
          <Action label="Retry" look="primary" isOff={isOff} run={retry} />
        )}
        <Confirmed
          label="Reroute"
          isOff={isOff}
          title="Send it to another agent?"
          verb="Reroute the task"
          run={reroute}
        >
          {what}
          <DestinationFields from={item} to={to} setTo={setTo} />
          {doubt}
        </Confirmed>
        <Confirmed
          label="Answer"
          isOff={isOff}
          title="Answer in the agent's place?"
          verb="Complete the task"
          beside={answer.modeButton}
          run={() =>
            order(
              { action: "answer", parts: answer.parts() },
              "answered",
              "is completed, with your answer as its result.",
            )
          }
        >
          {what}
          {answer.fields}
        </Confirmed>
        <Confirmed
          label="Fail"
          look="danger"
          isOff={isOff}
          title="Fail this task?"
          verb="Fail the task"
          run={() => order({ action: "fail" }, "failed", "has failed for good.")}
        >
          {what}
          <p>It ends for good, and its caller gets the error.</p>
        </Confirmed>
      </div>
    </Card>
  );
}

interface Destination {
  agent: string;
  skill: string;
}

function DestinationFields({ from, to, setTo }: { from: Escalation; to: Destination; setTo(to: Destination): void }) {
  const agents = useResource<AgentList>("admin/agents").data?.agents ?? [];
  const offered = useResource<SkillList>(
    to.agent ? withQuery("admin/skills", { agent: to.agent, pageSize: "10000" }) : undefined,
    { every: Infinity },
  );
  const skills = offered.data?.skills.map(({ id }) => id) ?? [];
  const obvious = skills.find((id) => id === from.skill || skills.length === 1);
  return (
    <div class="pair">
      <Field label="Reroute to">
        <select required value={to.agent} onChange={(event) => setTo({ agent: event.currentTarget.value, skill: "" })}>
          <option value="" />
          {agents
            .filter(({ name }) => name !== from.agent)
            .map(({ name, state, draining }) => (
              <option key={name} value={name}>
                {draining ? `${name} (draining)` : state === "up" ? name : `${name} (${state})`}
              </option>
            ))}
        </select>
      </Field>
      <Field label="Skill">
        <select
          required={skills.length > 0 && !obvious}
          value={to.skill}
          onChange={(event) => setTo({ ...to, skill: event.currentTarget.value })}
        >
          <option value="">{obvious}</option>
          {skills
            .filter((id) => id !== obvious)
            .map((id) => (
              <option key={id} value={id}>
                {spelledOut(id)}
              </option>
            ))}
        </select>
      </Field>
    </div>
  );
}
