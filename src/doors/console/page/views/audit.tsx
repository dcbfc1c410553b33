import { exportedLines } from "../../../../../protocol/audit/export.ts";
import { spelledOut } from "../../../../../protocol/invisible.ts";
import { withQuery } from "../address.ts";
import { get } from "../gateway/api.ts";
import type { AuditExport, AuditPage } from "../gateway/replies.ts";
import { useResource } from "../gateway/resource.ts";
import { Action } from "../ui/action.tsx";
import { csvLine, save } from "../ui/files.ts";
import { Filters, filtersIn, TextFilter, TimeFilter } from "../ui/filters.tsx";
import { count } from "../ui/format.ts";
import { type Column, Table } from "../ui/table.tsx";
import { Badge, Empty, Heading, Loaded, Pager, TaskLink, Time, type Tone } from "../ui/widgets.tsx";

type AuditEvent = AuditPage["events"][number];

const PAGE_SIZE = 50;
/** An export is put together in the tab's memory. */
const MAX_EXPORTED = 200_000;
const CSV_FIELDS =
  "time actor action target outcome task policy subject code address count ms tokens cost chain seq".split(" ");

const COLUMNS: Column<AuditEvent>[] = [
  { title: "Time", class: "medium muted", cell: ({ time }) => <Time at={time} /> },
  { title: "Actor", class: "medium", cell: ({ actor }) => <bdi title={actor}>{spelledOut(actor)}</bdi> },
  { title: "Action", class: "short muted", cell: ({ action }) => action },
  {
    title: "Target",
    class: "main whole",
    cell({ target, task, subject, policy }) {
      const notes = [subject, policy && `rule ${policy}`].filter(Boolean).join(", ");
      const text = spelledOut(target);
      return (
        <>
          {typeof task === "string" ? <TaskLink id={task}>{text}</TaskLink> : text}{" "}
          <span class="muted">{spelledOut(notes)}</span>
        </>
      );
    },
  },
  {
    title: "Outcome",
    class: "wide",
    cell: ({ outcome, count: times }) => (
      <Badge tone={toneOf(outcome)}>
        {outcome}
        {Number(times) > 1 && ` × ${times}`}
      </Badge>
    ),
  },
];

export function AuditView({ query }: { query: Record<string, string> }) {
  const filters = filtersIn(query, ["actor", "action", "target", "outcome", "task", "since", "until"]);
  const page = withQuery("admin/audit/search", { ...filters, cursor: query.cursor, pageSize: String(PAGE_SIZE) });
  const list = useResource<AuditPage>(page, { every: 5000, isFiltered: true });
  return (
    <>
      <Heading title="Audit" about="Who did what, and who was refused. The latest first.">
        <Action label="Export CSV" run={() => exportTable(filters)} />
        <Action label="Export signed log" run={() => exportSigned(filters.since)} />
      </Heading>
      <Filters>
        <TextFilter name="actor" label="Actor" />
        <TextFilter name="action" label="Action" />
        <TextFilter name="target" label="Target" />
        <TextFilter name="outcome" label="Outcome" />
        <TimeFilter name="since" label="From" />
        <TimeFilter name="until" label="Until" />
      </Filters>
      <Loaded resource={list}>
        {({ events, nextCursor }) =>
          events.length > 0 ? (
            <>
              <Table
                key={list.source}
                label="Events"
                rows={events}
                keyOf={({ chain, seq }) => `${chain} ${seq}`}
                columns={COLUMNS}
              />
              <Pager field="cursor" now={query.cursor} next={nextCursor} />
            </>
          ) : Object.keys(query).length > 0 ? (
            <Empty title="No event fits">
              <a href="#/audit">Clear the filters.</a>
            </Empty>
          ) : (
            <Empty title="No events yet">Calls, refusals, logins and what admins change appear here.</Empty>
          )
        }
      </Loaded>
    </>
  );
}

function toneOf(outcome: string): Tone {
  if (/^(ok|completed|approved|confirmed|2\d\d)$/.test(outcome)) return "good";
  return /^([A-Z_]+|[45]\d\d|failed|denied|rejected|refused)$/.test(outcome) ? "bad" : "idle";
}

async function exportTable(filters: Record<string, string | undefined>): Promise<string> {
  const pages = await pagesOf<AuditPage>((cursor) => withQuery("admin/audit/search", { ...filters, cursor }));
  const rows = pages.flatMap(({ events }) =>
    events.map((event) => CSV_FIELDS.map((field) => String(event[field] ?? ""))),
  );
  // Without the mark, Excel reads the file in the system's code page.
  save("audit.csv", ["\ufeff", ...[CSV_FIELDS, ...rows].map(csvLine)]);
  return `audit.csv has the ${count(rows.length, "event that fits", "events that fit")} the filters.`;
}

/** A chain can be verified only whole, so of the filters only its start applies. */
async function exportSigned(since: string | undefined): Promise<string> {
  const pages = await pagesOf<AuditExport>((cursor) => withQuery("admin/audit", cursor ? { cursor } : { since }));
  const events = pages.flatMap((page) => page.events);
  if (events.length === 0) throw new Error("There is no event to export.");
  save("audit.jsonl", exportedLines(events, pages[0]?.seal));
  return `audit.jsonl has all ${count(events.length, "event")}${since ? " from that time on" : ""}, for waybill verify.`;
}

async function pagesOf<Page extends { events: unknown[]; nextCursor?: string }>(
  addressOf: (cursor?: string) => string,
) {
  const pages = [await get<Page>(addressOf())];
  for (let cursor = pages[0]?.nextCursor; cursor; cursor = pages.at(-1)?.nextCursor) {
    if (pages.reduce((sum, { events }) => sum + events.length, 0) >= MAX_EXPORTED) {
      throw new Error(`That is over ${count(MAX_EXPORTED, "event")}. Choose a later start, or run waybill audit.`);
    }
    pages.push(await get<Page>(addressOf(cursor)));
  }
  return pages;
}
