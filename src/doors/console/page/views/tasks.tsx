import { isTerminal, STATE } from "../../../../../protocol/a2a/model.ts";
import type { TaskList, TaskSummary } from "../../../admin/task-replies.ts";
import { withQuery } from "../address.ts";
import type { AgentList } from "../gateway/replies.ts";
import { useResource } from "../gateway/resource.ts";
import { ChoiceFilter, Filters, filtersIn, TextFilter, TimeFilter } from "../ui/filters.tsx";
import { count, duration } from "../ui/format.ts";
import { type Column, Table } from "../ui/table.tsx";
import { Empty, Heading, Loaded, Pager, State, stateName, TaskLink, Time } from "../ui/widgets.tsx";

const COLUMNS: Column<TaskSummary>[] = [
  {
    title: "Request",
    class: "main request",
    cell: ({ id, request }) => <TaskLink id={id}>{request.trim() || id}</TaskLink>,
  },
  { title: "State", class: "medium", cell: (task) => <State {...task} /> },
  { title: "Agent", class: "wide", cell: (task) => <Target {...task} /> },
  { title: "Caller", class: "medium muted", cell: ({ owner }) => <bdi title={owner}>{owner}</bdi> },
  { title: "Took", class: "number short muted", cell: durationOf },
  { title: "Updated", class: "number medium muted", cell: ({ updatedAt }) => <Time at={updatedAt} /> },
];

export function TasksView({ query }: { query: Record<string, string> }) {
  const { agent, ...filters } = filtersIn(query, [
    "id",
    "state",
    "agent",
    "caller",
    "owner",
    "since",
    "until",
    "pageToken",
  ]);
  const list = useResource<TaskList>(withQuery("admin/tasks", { ...filters, involving: agent }), { isFiltered: true });
  const agents = useResource<AgentList>("admin/agents", { every: 30_000 }).data?.agents ?? [];
  return (
    <>
      <Heading title="Tasks" about="Every caller's, by their latest change." />
      <Filters>
        <TextFilter name="id" label="Id" />
        <ChoiceFilter
          name="state"
          label="State"
          choices={Object.values(STATE).map((state) => [state, stateName(state)])}
        />
        <ChoiceFilter name="agent" label="Agent" choices={agents.map(({ name }) => [name, name])} />
        <TextFilter name="caller" label="Caller" />
        <TimeFilter name="since" label="From" />
        <TimeFilter name="until" label="Until" />
      </Filters>
      <Loaded resource={list}>
        {({ tasks, nextPageToken, total = nextPageToken || query.pageToken ? undefined : tasks.length }) =>
          tasks.length > 0 ? (
            <>
              <Table key={list.source} label="Tasks" rows={tasks} keyOf={({ id }) => id} columns={COLUMNS} />
              <Pager field="pageToken" now={query.pageToken} next={nextPageToken}>
                {total !== undefined && count(total, "task")}
              </Pager>
            </>
          ) : Object.keys(query).length > 0 ? (
            <Empty title="No task fits">
              <a href="#/tasks">Clear the filters.</a>
            </Empty>
          ) : (
            <Empty title="No tasks yet">
              Each call through the gateway appears here. <a href="#/try">Try a skill.</a>
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}

export function Target({ routedTo, agent, skill }: TaskSummary) {
  const text = `${routedTo === agent ? "" : `${routedTo} → `}${agent}`;
  return (
    <span title={skill ? `${text} / ${skill}` : text}>
      {text}
      {skill && <span class="muted"> / {skill}</span>}
    </span>
  );
}

export function durationOf({ state, createdAt, updatedAt }: TaskSummary): string {
  return duration((isTerminal(state) ? Date.parse(updatedAt) : Date.now()) - Date.parse(createdAt));
}
