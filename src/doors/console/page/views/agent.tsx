import { address, path, withQuery } from "../address.ts";
import { post } from "../gateway/api.ts";
import { BASE } from "../gateway/oauth.ts";
import type { Agent, SkillList } from "../gateway/replies.ts";
import { useResource } from "../gateway/resource.ts";
import { Action } from "../ui/action.tsx";
import { TextFilter } from "../ui/filters.tsx";
import { count } from "../ui/format.ts";
import { WebLink } from "../ui/parts.tsx";
import { AgentLink, Alert, Empty, Facts, Heading, Loaded, Section, Time } from "../ui/widgets.tsx";
import { Health, Load, SkillRows } from "./agents.tsx";

const MAX_SKILLS = 200;

interface Card {
  version: string;
  provider?: { organization: string };
  documentationUrl?: string;
}

export function AgentView({ name }: { name: string }) {
  const agent = useResource<Agent>(path`admin/agents/${name}`);
  const { card } =
    useResource<{ card?: Card }>(agent.data && path`admin/agents/${name}/card`, { every: Infinity }).data ?? {};
  return (
    <>
      <Heading title={name} about={agent.data?.description}>
        {agent.data && (
          <>
            <a class="button" href={withQuery("#/tasks", { agent: name })}>
              Its tasks
            </a>
            <Drain {...agent.data} />
          </>
        )}
      </Heading>
      <Loaded resource={agent}>
        {(data) => (
          <div class="stack">
            <div class="panel">
              <Facts
                of={{
                  Health: <Health {...data} />,
                  Kind: data.kind,
                  Load: <Load {...data} />,
                  Members: data.members && (
                    <span class="actions">
                      {data.members.map((one) => (
                        <AgentLink key={one} name={one} />
                      ))}
                    </span>
                  ),
                  "Registered by": data.registeredBy,
                  Expires: data.expiresAt && <Time at={data.expiresAt} />,
                  Version: card?.version,
                  Provider: card?.provider?.organization,
                  Documentation: card?.documentationUrl && <WebLink url={card.documentationUrl} />,
                  A2A: <code>{`${BASE}agents/${name}/a2a`}</code>,
                  MCP: <code>{`${BASE}agents/${name}/mcp`}</code>,
                }}
              />
            </div>
            {data.problem && <Alert>{data.problem}</Alert>}
            {data.warnings.length > 0 && (
              <ul class="caution">
                {data.warnings.map((warning) => (
                  <li key={warning}>{warning}</li>
                ))}
              </ul>
            )}
            <Skills agent={name} />
          </div>
        )}
      </Loaded>
    </>
  );
}

function Drain({ name, draining }: Agent) {
  const run = async () => {
    await post(path`admin/agents/${name}/${draining ? "undrain" : "drain"}`);
    return draining ? `${name} takes tasks again.` : `${name} gets no new tasks. Those that run will finish.`;
  };
  return <Action label={draining ? "Undrain" : "Drain"} run={run} />;
}

function Skills({ agent }: { agent: string }) {
  const { q } = address.value.query;
  const query = withQuery("admin/skills", { agent, q, pageSize: String(MAX_SKILLS) });
  const found = useResource<SkillList>(query, { every: 10_000, isFiltered: true });
  return (
    <Section
      title="Skills"
      beside={
        <div class="inline">
          <TextFilter name="q" label="Having" />
        </div>
      }
    >
      <Loaded resource={found}>
        {({ skills, total }) =>
          total > 0 ? (
            <>
              <SkillRows skills={skills} />
              {total > skills.length && (
                <p class="pager muted">
                  The first {skills.length} of {count(total, "skill")}.
                </p>
              )}
            </>
          ) : q ? (
            <Empty title="No skill has those words" />
          ) : (
            <Empty title="No skills on offer">
              It has none, or they are withheld. <a href="#/drift">See drift.</a>
            </Empty>
          )
        }
      </Loaded>
    </Section>
  );
}
