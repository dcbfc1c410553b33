import * as z from "zod";
import { shortHash } from "../../protocol/encoding.ts";
import { a2aKind } from "./kinds/a2a.ts";
import { adapterKind, functionKind } from "./kinds/code.ts";
import { commonSettings } from "./kinds/common.ts";
import { inboxKind } from "./kinds/inbox.ts";
import type { AgentKind, Complain, Member, Traits } from "./kinds/kind.ts";
import { commandKind, mcpKind } from "./kinds/mcp.ts";
import { modelKind } from "./kinds/model.ts";
import { openApiKind } from "./kinds/openapi.ts";
import { poolKind } from "./kinds/pool.ts";
import { forkKind, pipelineKind } from "./kinds/team.ts";

/** Every kind of agent. */
const KINDS = [
  a2aKind,
  mcpKind,
  commandKind,
  openApiKind,
  inboxKind,
  poolKind,
  pipelineKind,
  forkKind,
  modelKind,
  functionKind,
  adapterKind,
];

export type KindName = (typeof KINDS)[number]["name"];

const MAX_NAME_LENGTH = 48;

export const KIND_NAMES = KINDS.map(({ name }) => name);

/** The settings whose values are code, which a file can't hold. */
export const CODE_ONLY: string[] = KINDS.flatMap(({ name, isCode }) => (isCode ? name : []));

export const agentName = z
  .string()
  .max(MAX_NAME_LENGTH, `a name has ${MAX_NAME_LENGTH} characters at most`)
  .regex(/^[A-Za-z0-9]+(?:(?:-+|_)[A-Za-z0-9]+)*$/, "a name is letters and digits, joined by - or a single _")
  .refine((name) => name !== "waybill", "the name waybill is the gateway's own");

type Intersection<Union> = (Union extends unknown ? (each: Union) => void : never) extends (all: infer All) => void
  ? All
  : never;

const kindSettings: Intersection<(typeof KINDS)[number]["settings"]> = Object.assign(
  {},
  ...KINDS.map(({ settings }) => settings),
);

const fields = z.strictObject({ ...kindSettings, ...commonSettings });

export type AgentConfig = z.output<typeof fields>;

export type AgentInput = z.input<typeof fields>;

export const agentFields = fields.overwrite(withKindDefaults).superRefine(checkKind);

export const agentSchema = z.preprocess(
  (agent: AgentInput | NonNullable<AgentInput["run"]>) => (typeof agent === "function" ? { run: agent } : agent),
  agentFields,
);

export function kindOf(agent: AgentConfig): AgentKind<KindName, z.ZodRawShape, AgentConfig> {
  return KINDS.find(({ name }) => agent[name] !== undefined) ?? adapterKind;
}

/** The traits of an agent's kind. An agent that is no longer configured has none. */
export function traitsOf(agent: AgentConfig | undefined): Traits {
  return agent ? kindOf(agent) : {};
}

/** The URL of an agent that is reached over HTTP. */
export function urlOf(agent: AgentConfig): string | undefined {
  return kindOf(agent).url?.(agent);
}

/** The agents that a pool or a workflow works through. */
export function membersOf(agent: AgentConfig | undefined): Member[] {
  return (agent && kindOf(agent).members?.(agent)) ?? [];
}

/** An agent's name for a server that a client knows as, say, "Brave Search". Models take only ASCII in a tool's name. */
export function nameForServer(title: string): string {
  const name = asciiNameOf(title);
  return name && name.length <= MAX_NAME_LENGTH ? name : hashedNameOf(title);
}

/** For a title whose letters make no name, or one that another server has. */
export function hashedNameOf(title: string): string {
  return `${asciiNameOf(asciiNameOf(title).slice(0, 32)) || "server"}-${shortHash(title)}`;
}

export function asciiNameOf(title: string): string {
  return (title.match(/[A-Za-z0-9]+(?:[_-][A-Za-z0-9]+)*/g) ?? []).join("-");
}

function withKindDefaults(agent: AgentConfig): AgentConfig {
  const unset = Object.entries(kindOf(agent).defaults ?? {}).filter(([key]) => Reflect.get(agent, key) === undefined);
  return { ...agent, ...Object.fromEntries(unset) };
}

/** An agent is of exactly one kind. A setting of another kind would silently do nothing, so it is refused. */
function checkKind(agent: AgentConfig, context: z.RefinementCtx): void {
  const complain: Complain = (path, message) => context.addIssue({ code: "custom", path, message });
  const [kind, other] = KINDS.filter(({ name }) => agent[name] !== undefined);
  if (!kind) {
    const names = KIND_NAMES.filter((name) => !CODE_ONLY.includes(name));
    complain([], `an agent needs one of ${names.slice(0, -1).join(", ")} and ${names.at(-1)}`);
  } else if (other) complain([other.name], `it is ${kind.name} already; keep one`);
  else {
    for (const key of Object.keys(kindSettings)) {
      if (key in kind.settings || Reflect.get(agent, key) === undefined) continue;
      const takers = KINDS.filter(({ settings }) => key in settings).map(({ name }) => name);
      complain([key], `only an agent with ${takers.join(" or ")} takes this`);
    }
  }
}
