/** Who may call: the keys that were issued here, the configuration's callers and roles, and people's logins at agents. */
import { path, withQuery } from "../address.ts";
import { remove } from "../gateway/api.ts";
import type { ConnectionList, KeyList, Roles } from "../gateway/replies.ts";
import { useResource } from "../gateway/resource.ts";
import { Confirmed } from "../ui/action.tsx";
import { TextFilter } from "../ui/filters.tsx";
import { type Column, Table, type TableProps } from "../ui/table.tsx";
import { AgentLink, Badge, Heading, Loaded, Pager, Section, Time } from "../ui/widgets.tsx";
import { IssueKey } from "./issue-key.tsx";

type Key = KeyList["keys"][number];
type Connection = ConnectionList["credentials"][number];

const POLL = { every: 5000 };

const KEY_COLUMNS: Column<Key>[] = [
  { title: "Caller", class: "lead", cell: ({ name }) => name },
  { title: "May use", class: "main whole", cell: (key) => <Rights {...key} /> },
  {
    title: "Issued",
    class: "medium muted named",
    cell: ({ createdAt, createdBy }) => (
      <span title={`by ${createdBy}`}>
        <Time at={createdAt} />
      </span>
    ),
  },
  {
    title: "Last used",
    class: "medium muted named",
    cell: ({ lastUsedAt }) => (lastUsedAt ? <Time at={lastUsedAt} /> : "never"),
  },
  {
    title: "Expires",
    class: "medium muted named",
    cell: ({ expiresAt: at }) =>
      !at ? "never" : Date.parse(at) < Date.now() ? <Badge tone="idle">expired</Badge> : <Time at={at} />,
  },
  { title: "Action", class: "act", cell: (key, isGone) => <Revoke {...key} isGone={isGone} /> },
];

const CONNECTION_COLUMNS: Column<Connection>[] = [
  { title: "Caller", class: "main", cell: ({ caller }) => <bdi>{caller}</bdi> },
  { title: "Agent", class: "wide", cell: ({ agent }) => <AgentLink name={agent} /> },
  {
    title: "State",
    class: "medium",
    cell: ({ isRefused }) => <Badge tone={isRefused ? "bad" : "good"}>{isRefused ? "refused" : "connected"}</Badge>,
  },
  { title: "Since", class: "medium muted", cell: ({ connectedAt }) => <Time at={connectedAt} /> },
  { title: "Action", class: "act", cell: (connection, isGone) => <Disconnect {...connection} isGone={isGone} /> },
];

export function AccessView({ query }: { query: Record<string, string> }) {
  const keys = useResource<KeyList>(withQuery("admin/api-keys", { cursor: query.keys }), POLL);
  const connections = useResource<ConnectionList>(withQuery("admin/credentials", { cursor: query.connections }), POLL);
  const configured = useResource<Roles>("admin/roles", POLL);
  const words = query.q?.trim().toLowerCase() ?? "";
  const list = <Row,>({
    rows,
    nameOf,
    none,
    ...table
  }: TableProps<Row> & { nameOf(row: Row): string; none: string }) => {
    const found = rows
      .filter((row) => nameOf(row).toLowerCase().includes(words))
      .sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
    return <Table key={words} {...table} rows={found} none={words ? "No name has those words." : none} />;
  };
  const named = { keyOf: ({ name }: { name: string }) => name, nameOf: ({ name }: { name: string }) => name };
  return (
    <>
      <Heading title="Access" about="Who may call, and with which rights.">
        <div class="inline">
          <TextFilter name="q" label="Named" />
        </div>
        <IssueKey roles={configured.data?.roles ?? []} />
      </Heading>
      <div class="stack">
        <Section title="API keys">
          <Loaded resource={keys}>
            {(data) =>
              list({
                ...named,
                label: "API keys",
                rows: data.keys,
                keyOf: ({ id }: Key) => id,
                columns: KEY_COLUMNS,
                none: "No key has been issued.",
              })
            }
          </Loaded>
          <Pager field="keys" now={query.keys} next={keys.data?.nextCursor} />
        </Section>
        <Section title="Connections" beside={<small>Each person's own login or key at an agent</small>}>
          <Loaded resource={connections}>
            {({ credentials: rows }) =>
              list({
                label: "Connections",
                rows,
                keyOf: ({ caller, agent }) => `${agent} ${caller}`,
                nameOf: ({ caller }) => caller,
                columns: CONNECTION_COLUMNS,
                none: "Nobody has connected to an agent.",
              })
            }
          </Loaded>
          <Pager field="connections" now={query.connections} next={connections.data?.nextCursor} />
        </Section>
        <Loaded resource={configured}>
          {({ roles, callers }) => (
            <div class="columns">
              <Section title="Roles">
                {list({
                  ...named,
                  label: "Roles",
                  rows: roles,
                  columns: holderColumns("Role"),
                  none: "The configuration has no roles.",
                })}
              </Section>
              <Section title="Configured callers">
                {list({
                  ...named,
                  label: "Configured callers",
                  rows: callers,
                  columns: holderColumns("Caller"),
                  none: "The configuration has no callers.",
                })}
              </Section>
            </div>
          )}
        </Loaded>
      </div>
    </>
  );
}

type Holder = { name: string; allow: string[]; admin?: boolean; roles?: string[]; approves?: string[] };

function holderColumns(title: string): Column<Holder>[] {
  return [
    { title, class: "lead medium", cell: ({ name }) => name },
    { title: "May use", class: "main whole", cell: (holder) => <Rights {...holder} /> },
  ];
}

function Rights({ allow, admin, roles = [], approves = [] }: Holder) {
  const tags = [
    ...(admin ? ["admin"] : []),
    ...roles.map((role) => `role ${role}`),
    ...approves.map((rule) => `approves ${rule}`),
  ];
  return (
    <span class="rights">
      {tags.map((tag) => (
        <span key={tag} class="tag">
          {tag}
        </span>
      ))}
      {allow.map((grant) => (
        <code key={grant}>{grant === "*" ? "* (everything)" : grant}</code>
      ))}
      {tags.length + allow.length === 0 && <span class="muted">nothing</span>}
    </span>
  );
}

function Revoke({ id, name, createdAt, createdBy, isGone }: Key & { isGone: boolean }) {
  const run = async () => {
    await remove(path`admin/api-keys/${id}`);
    return `The key of ${name} is revoked.`;
  };
  return (
    <Confirmed
      label="Revoke"
      name={`Revoke the key of ${name}`}
      look="danger"
      isOff={isGone}
      title={`Revoke the key of ${name}?`}
      verb="Revoke it"
      run={run}
    >
      <p>
        It was issued at <Time at={createdAt} /> by {createdBy}. It stops working at once, and can't be brought back.
      </p>
    </Confirmed>
  );
}

function Disconnect({ caller, agent, isGone }: Connection & { isGone: boolean }) {
  const run = async () => {
    await remove(path`admin/credentials/${caller}/${agent}`);
    return `${caller} is no longer connected to ${agent}.`;
  };
  return (
    <Confirmed
      label="Remove"
      name={`Remove ${caller} at ${agent}`}
      look="danger"
      isOff={isGone}
      title="Remove this connection?"
      verb="Remove it"
      run={run}
    >
      <p>
        The login of <bdi>{caller}</bdi> at {agent} is deleted. Their next call asks them to connect again.
      </p>
    </Confirmed>
  );
}
