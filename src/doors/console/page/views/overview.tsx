import { STATE } from "../../../../../protocol/a2a/model.ts";
import { changed, withQuery } from "../address.ts";
import type { AgentList, Overview, Usage, Waiting } from "../gateway/replies.ts";
import { useResource } from "../gateway/resource.ts";
import { count, duration, size } from "../ui/format.ts";
import { Plot } from "../ui/plot.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Alert, Heading, Loaded, Section, type Tone } from "../ui/widgets.tsx";

const SPANS = { hour: "Last hour", day: "Last day", week: "Last week" };
const POLL_MS = 5000;
const MAX_ROWS = 8;

export function OverviewView({ span = "hour" }: { span?: string }) {
  const overview = useResource<Overview>(withQuery("admin/overview", { span }), { every: POLL_MS, isFiltered: true });
  const since = overview.data?.steps[0]?.time;
  return (
    <>
      <Heading title="Overview" about="What waits for a person, and how the gateway is doing.">
        <div class="segments">
          {Object.entries(SPANS).map(([name, title]) => (
            <a key={name} href={changed({ span: name })} aria-current={name === span}>
              {title}
            </a>
          ))}
        </div>
      </Heading>
      <div class="stack">
        <Tiles store={overview.data?.store} />
        <Loaded resource={overview}>{(data) => <Plots {...data} />}</Loaded>
        {since && (
          <div class="columns">
            <UsageBy dimension="caller" since={since} />
            <UsageBy dimension="agent" since={since} />
          </div>
        )}
      </div>
    </>
  );
}

function Tiles({ store }: { store: Overview["store"] | undefined }) {
  const waiting = useResource<Waiting>("admin/waiting").data;
  const { agents, reloadProblem } = useResource<AgentList>("admin/agents", { every: POLL_MS }).data ?? {};
  const unwell = agents?.filter(({ state }) => state !== "up" && state !== "starting").length;
  const waits = (title: string, href: string, number: number | undefined, noun: string) => (
    <Tile
      {...{ title, href }}
      note={number === 1 ? noun : `${noun}s`}
      figure={number?.toLocaleString()}
      tone={number ? "warn" : undefined}
    />
  );
  const trouble = store?.isDamaged ? "damaged" : store?.isFull && "the disk is full";
  const room = store?.limit ? `of ${size(store.limit)}` : store?.freeBytes ? `${size(store.freeBytes)} free` : "in use";
  return (
    <>
      <div class="tiles">
        {waits("To approve", "#/approvals", waiting?.approvals, "call")}
        {waits("Escalated", "#/escalations", waiting?.escalations, "task")}
        {waits("Drifted", "#/drift", waiting?.drift, "agent")}
        {waits("Asking", `#/tasks?state=${STATE.inputRequired}`, waiting?.questions, "task")}
        <Tile
          title="Down"
          href="#/agents"
          figure={unwell?.toLocaleString()}
          note={`of ${count(agents?.length ?? 0, "agent")}`}
          tone={unwell ? "bad" : undefined}
        />
        <Tile
          title="Store"
          figure={store && size(store.bytes)}
          note={trouble || room}
          tone={trouble ? "bad" : undefined}
        />
      </div>
      {reloadProblem && <Alert>The last reload was refused, so the old settings hold. {reloadProblem}</Alert>}
    </>
  );
}

function Tile({
  title,
  href,
  figure,
  note,
  tone,
}: {
  title: string;
  href?: string;
  figure?: string;
  note: string;
  tone?: Tone;
}) {
  const Box = href ? "a" : "div";
  return (
    <Box class={`panel tile ${tone ?? ""}`} href={href}>
      <span>{title}</span> <strong>{figure ?? "–"}</strong> <small>{note}</small>
    </Box>
  );
}

function Plots({ total, steps }: Overview) {
  const times = steps.map(({ time }) => time);
  const of = (figure: keyof typeof total) => steps.map((step) => step[figure]);
  const whole = (value: number) => value.toLocaleString();
  const share = (total.failures / total.calls).toLocaleString([], { style: "percent", maximumFractionDigits: 1 });
  return (
    <div class="plots">
      <Plot
        title="Calls"
        figure={whole(total.calls)}
        times={times}
        mark="bars"
        format={whole}
        series={[{ name: "calls", tone: "busy", values: of("calls") }]}
      />
      <Plot
        title="Failures"
        figure={whole(total.failures)}
        remark={total.calls > 0 ? `${share} of calls` : undefined}
        times={times}
        mark="bars"
        format={whole}
        series={[{ name: "failures", tone: "bad", values: of("failures") }]}
      />
      <Plot
        title="Latency"
        figure={total.median === undefined ? "–" : duration(total.median)}
        remark={total.p95 === undefined ? undefined : `median, ${duration(total.p95)} p95`}
        times={times}
        mark="lines"
        format={duration}
        series={[
          { name: "p95", tone: "warn", values: of("p95") },
          { name: "median", tone: "busy", values: of("median") },
        ]}
      />
    </div>
  );
}

function UsageBy({ dimension, since }: { dimension: "caller" | "agent"; since: string }) {
  const usage = useResource<Usage>(withQuery("admin/usage", { by: dimension, since }), {
    every: POLL_MS,
    isFiltered: true,
  });
  const rows = usage.data?.rows.toSorted((a, b) => b.calls - a.calls) ?? [];
  const nameOf = (row: (typeof rows)[number]) => row[dimension] ?? "";
  const columns: (Column<(typeof rows)[number]> | false)[] = [
    {
      title: dimension === "caller" ? "Caller" : "Agent",
      class: "main",
      cell: (row) => <a href={withQuery("#/tasks", { [dimension]: nameOf(row), since })}>{nameOf(row)}</a>,
    },
    { title: "Calls", class: "number narrow named", cell: ({ calls }) => calls.toLocaleString() },
    { title: "Failed", class: "number narrow named", cell: ({ failures }) => failures.toLocaleString() },
    { title: "Mean", class: "number narrow named", cell: ({ calls, ms }) => (calls > 0 ? duration(ms / calls) : "–") },
    rows.some(({ tokens }) => tokens > 0) && {
      title: "Tokens",
      class: "number narrow named",
      cell: ({ tokens }) => tokens.toLocaleString(),
    },
    rows.some(({ cost }) => cost > 0) && {
      title: "Cost",
      class: "number narrow named",
      cell: ({ cost }) =>
        cost.toLocaleString([], { minimumFractionDigits: 2, maximumFractionDigits: cost < 1 ? 4 : 2 }),
    },
  ];
  const more = rows.length > MAX_ROWS && (
    <small>
      the busiest {MAX_ROWS} of {rows.length.toLocaleString()}
    </small>
  );
  return (
    <Section title={`Usage by ${dimension}`} beside={more}>
      <Loaded resource={usage}>
        {() =>
          rows.length === 0 ? (
            <p class="panel muted">
              No call has ended in this time. <a href="#/try">Try a skill.</a>
            </p>
          ) : (
            <Table
              label={`Usage by ${dimension}`}
              rows={rows.slice(0, MAX_ROWS)}
              keyOf={nameOf}
              columns={columns.filter((column) => column !== false)}
            />
          )
        }
      </Loaded>
    </Section>
  );
}
