/** The list of agents, which with words is also the search over agents and skills. */
import { spelledOut } from "../../../../../protocol/invisible.ts";
import { withQuery } from "../address.ts";
import type { Agent, AgentList, SkillList } from "../gateway/replies.ts";
import { outdated, useResource } from "../gateway/resource.ts";
import { count } from "../ui/format.ts";
import { type Column, Table } from "../ui/table.tsx";
import { AgentLink, Alert, Badge, Empty, Heading, Loaded, Section, type Tone } from "../ui/widgets.tsx";

const TONES: Record<Agent["state"], Tone> = {
  starting: "busy",
  up: "good",
  degraded: "warn",
  down: "bad",
  tripped: "warn",
};
const MAY_BE_TASK_ID = /^[\da-f-]{8,36}$/i;

const AGENT_COLUMNS: Column<Agent>[] = [
  { title: "Agent", class: "lead", cell: ({ name }) => <AgentLink name={name} /> },
  { title: "Health", class: "short", cell: (agent) => <Health {...agent} /> },
  { title: "Kind", class: "short muted", cell: ({ kind }) => kind },
  { title: "Skills", class: "number narrow named", cell: ({ skills }) => skills.toLocaleString() },
  { title: "Load", class: "medium", cell: (agent) => <Load {...agent} /> },
  {
    title: "About",
    class: "main muted",
    cell({ problem, warnings: [warning], description }) {
      const note = problem ?? warning;
      return note === undefined ? (
        description
      ) : (
        <span class={`note ${problem ? "bad" : "warn"}`} title={note}>
          {note}
        </span>
      );
    },
  },
];

export function AgentsView({ words }: { words: string }) {
  const list = useResource<AgentList>("admin/agents");
  const wanted = words.toLowerCase().split(/\s+/);
  const fits = ({ name, kind, state, description }: Agent) =>
    wanted.every((word) => `${name} ${kind} ${state} ${description ?? ""}`.toLowerCase().includes(word));
  const agents = (list.data?.agents ?? [])
    .filter(fits)
    .sort(
      (a, b) =>
        Number(a.state === "up") - Number(b.state === "up") || a.name.localeCompare(b.name, [], { numeric: true }),
    );
  const table = <Table key={words} label="Agents" rows={agents} keyOf={({ name }) => name} columns={AGENT_COLUMNS} />;
  const up = agents.filter(({ state }) => state === "up").length;
  return (
    <>
      <Heading
        title={words ? "Search" : "Agents"}
        about={
          words ? `Agents and skills that have “${words}”.` : list.data && `${count(agents.length, "agent")}, ${up} up.`
        }
      />
      <div class="stack">
        {list.data?.reloadProblem && (
          <Alert>The last reload was refused, so the old settings hold. {list.data.reloadProblem}</Alert>
        )}
        {MAY_BE_TASK_ID.test(words) && (
          <p class="panel">
            <a href={withQuery("#/tasks", { id: words })}>Find tasks with this id.</a>
          </p>
        )}
        <Loaded resource={list}>
          {() =>
            words ? (
              <>
                {agents.length > 0 && <Section title={count(agents.length, "agent")}>{table}</Section>}
                <Skills words={words} isAlone={agents.length === 0} />
              </>
            ) : agents.length > 0 ? (
              table
            ) : (
              <Empty title="No agents yet">
                Add one under <code>agents</code> in the configuration, and it appears here.
              </Empty>
            )
          }
        </Loaded>
      </div>
    </>
  );
}

function Skills({ words, isAlone }: { words: string; isAlone: boolean }) {
  const found = useResource<SkillList>(withQuery("admin/skills", { q: words }), { every: Infinity, isFiltered: true });
  return (
    <Loaded resource={found}>
      {({ skills, total }) =>
        total === 0 ? (
          isAlone && <Empty title="Nothing has those words">Try fewer, or a part of a name.</Empty>
        ) : (
          <Section
            title={count(total, "skill")}
            beside={total > skills.length && <small>the best {skills.length}</small>}
          >
            <SkillRows skills={skills} namesAgent />
          </Section>
        )
      }
    </Loaded>
  );
}

export function SkillRows({ skills, namesAgent }: { skills: SkillList["skills"]; namesAgent?: boolean }) {
  return (
    <ul class="rows">
      {skills.map(({ agent, id, description }) => (
        <li key={`${agent}/${id}`} class="skill">
          <a class="mono" href={withQuery("#/try", { agent, skill: id })} title="Try it">
            {namesAgent && <span class="muted">{agent} / </span>}
            {spelledOut(id)}
          </a>
          <p class="muted">{description !== id && description}</p>
        </li>
      ))}
    </ul>
  );
}

export function Health({ state, draining }: Agent) {
  if (outdated.value.size > 0) return <Badge tone="idle">unknown</Badge>;
  return draining && state === "up" ? <Badge tone="idle">draining</Badge> : <Badge tone={TONES[state]}>{state}</Badge>;
}

export function Load({ running, waiting, maxConcurrent }: Agent) {
  const text = maxConcurrent ? `${running} of ${maxConcurrent}` : running > 0 ? `${running} running` : "idle";
  return (
    <span class={running + waiting > 0 ? undefined : "muted"}>{waiting > 0 ? `${text}, ${waiting} queued` : text}</span>
  );
}
