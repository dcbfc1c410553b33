import { useRef, useState } from "preact/hooks";
import { spelledOut } from "../../../../../protocol/invisible.ts";
import { toJson } from "../../../../../protocol/json-text/number.ts";
import { path } from "../address.ts";
import { post } from "../gateway/api.ts";
import type { DriftReport } from "../gateway/replies.ts";
import { useResource } from "../gateway/resource.ts";
import { Confirmed } from "../ui/action.tsx";
import { Difference } from "../ui/difference.tsx";
import { count } from "../ui/format.ts";
import { Card, type Queued, QueuePage } from "../ui/queue.tsx";
import { AgentLink, type Parent, Section, Time } from "../ui/widgets.tsx";

type Change = DriftReport["pending"][number];

const MAX_HISTORY = 100;
const OUTCOMES = {
  accepted: "accepted",
  withdrawn: "taken back by the agent",
  superseded: "changed again",
  restored: "back to what was accepted",
};

export function DriftView() {
  const list = useResource<{ agents: DriftReport[] }>("admin/drift");
  const reports = list.data?.agents ?? [];
  const withheld = reports.filter(({ pending }) => pending.length > 0);
  return (
    <QueuePage
      title="Drift"
      about={`${count(withheld.length, "agent has", "agents have")} changes withheld.`}
      list={list}
      items={withheld}
      // What an agent says next is a new card, so a card never changes under the reader's eyes.
      keyOf={({ agent, version }) => `${agent} ${version}`}
      hint={
        <>
          With <code>pin: true</code>, an agent's new or changed skills wait here for your consent.
        </>
      }
      card={(entry) => (
        <DriftCard {...entry} key={entry.key} now={reports.find(({ agent }) => agent === entry.item.agent)} />
      )}
    >
      <History reports={reports} />
    </QueuePage>
  );
}

function DriftCard({
  item: { agent, version, pending },
  isGone,
  now,
}: Queued<DriftReport> & { now: DriftReport | undefined }) {
  const changes = useRef(pending).current;
  const [isAccepted, setAccepted] = useState(false);
  const hasMoved = now?.version !== version;
  const whyGone = !hasMoved || isAccepted ? "accepted" : now?.pending.length ? "changed again" : "no longer waits";
  const waits = ({ skill }: Change) => !isGone && pending.some((other) => other.skill === skill);
  const left = changes.filter(waits);
  // The version is the one on the screen, so a change that the operator has not seen is refused.
  const accept = (skill?: string) => async () => {
    const rest = await post<DriftReport>(path`admin/drift/${agent}/accept`, { version, skill });
    setAccepted(rest.pending.length === 0);
    return skill === undefined
      ? `All changes of ${agent} are in force.`
      : `The change to ${spelledOut(skill)} of ${agent} is in force.`;
  };
  return (
    <Card title={<AgentLink name={agent} />} outcome={isGone ? whyGone : undefined}>
      {changes.map((change) => (
        <ChangeView key={change.skill} change={change}>
          {change.skill !== undefined && (
            <Confirmed
              label="Accept"
              name={`Accept ${spelledOut(change.skill)}`}
              isOff={!waits(change)}
              title={`Accept this change of ${agent}?`}
              verb="Accept the change"
              run={accept(change.skill)}
            >
              <ChangeView change={change} />
            </Confirmed>
          )}
        </ChangeView>
      ))}
      <div class="actions">
        <Confirmed
          label="Accept all"
          look="primary"
          isOff={isGone}
          title={`Accept every change of ${agent}?`}
          verb={`Accept ${count(left.length, "change")}`}
          run={accept()}
        >
          <p>Callers and their models then get these as {agent} now describes them:</p>
          <ul>
            {left.map((change) => (
              <li key={change.skill}>
                <Subject {...change} />
              </li>
            ))}
          </ul>
        </Confirmed>
      </div>
    </Card>
  );
}

function History({ reports }: { reports: DriftReport[] }) {
  const past = reports
    .flatMap(({ agent, pin, changes }) => changes.map((change) => ({ ...change, agent, pin })))
    .filter(({ isPending, pin }) => !(isPending && pin))
    .sort((a, b) => b.at.localeCompare(a.at))
    .slice(0, MAX_HISTORY);
  return past.length === 0 ? null : (
    <Section title="History">
      <div class="card">
        {past.map((change) => (
          <ChangeView key={`${change.agent} ${change.at} ${change.skill}`} change={change} agent={change.agent}>
            <small>
              {change.outcome ? OUTCOMES[change.outcome] : !change.pin && "not pinned, so in force"} ·{" "}
              <Time at={change.at} />
            </small>
          </ChangeView>
        ))}
      </div>
    </Section>
  );
}

function ChangeView({ change, agent, children }: Parent & { change: Change; agent?: string }) {
  // A tool's skill repeats some of the tool's own fields.
  const ofTool = new Set(change.fields.map((field) => toJson(field)));
  const fields = change.fields.filter((field) => !ofTool.has(toJson({ ...field, path: `/tool${field.path}` })));
  return (
    <div class="change">
      <div class="summary">
        <span>
          {agent && (
            <>
              <strong>{agent}</strong>:{" "}
            </>
          )}
          <Subject {...change} />
        </span>
        {children}
      </div>
      {fields.map(({ path: pointer, before, after }) => (
        <div key={pointer} class="parts">
          {pointer && <code class="muted">{spelledOut(pointer)}</code>}
          <Difference before={before} after={after} />
        </div>
      ))}
    </div>
  );
}

function Subject({ skill, kind }: Change) {
  return (
    <>
      {skill === undefined ? "Its card" : <strong class="mono">{spelledOut(skill)}</strong>} {kind}
    </>
  );
}
