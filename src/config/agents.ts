import * as z from "zod";
import { isObject, jsonObject } from "../../protocol/json.ts";
import type { Agent } from "../agents/agent.ts";
import type { AgentFunction } from "../kinds/function.ts";
import { inboxSetting } from "./kinds/inbox.ts";
import { modelSettings } from "./kinds/model.ts";
import { teamSettings } from "./kinds/team.ts";
import { agentAccessSettings } from "./sections/access.ts";
import { boundaryPolicy } from "./sections/boundary.ts";
import { cacheSetting } from "./sections/cache.ts";
import { handoverSettings } from "./sections/handover.ts";
import { pinSettings } from "./sections/pin.ts";
import { workSettings } from "./sections/scheduling.ts";
import { authSetting } from "./sections/upstream-auth.ts";
import { duration, flag, headerValue, httpUrl, list, scalar } from "./units.ts";

/** The key that says what an agent is. The last two are for programs, since a file can't hold code. */
export const KINDS = ["a2a", "mcp", "command", "inbox", "pool", "pipeline", "fork", "model", "run", "adapter"] as const;

export const agentName = z
  .string()
  .max(48, "a name has 48 characters at most")
  .regex(/^[A-Za-z0-9]+(?:(?:-+|_)[A-Za-z0-9]+)*$/, "a name is letters and digits, joined by - or a single _")
  .refine((name) => name !== "waybill", "the name waybill is the gateway's own");

const fields = z.strictObject({
  a2a: httpUrl.optional(),
  mcp: httpUrl.optional(),
  command: z.string().trim().min(1, "expected the name of a program").optional(),
  inbox: inboxSetting.optional(),
  pool: list(z.string()).optional(),
  ...teamSettings,
  ...modelSettings,
  run: z.custom<AgentFunction>((value) => typeof value === "function", "expected a function").optional(),
  adapter: z.custom<Agent>((value) => isObject(value) && "send" in value, "expected an Agent").optional(),

  description: z.string().optional(),
  public: flag.default(false),
  audience: z.string().min(1).optional(),
  timeout: duration.optional(),
  idleTimeout: duration.optional(),
  boundary: boundaryPolicy.prefault({}),
  cache: cacheSetting.optional(),
  ...agentAccessSettings,
  ...handoverSettings,
  ...pinSettings,
  ...workSettings,

  include: list(z.string()).optional(),
  exclude: list(z.string()).optional(),
  rename: z.record(z.string(), z.string().regex(/^[\w.-]{1,128}$/, "a name is letters, digits and . _ -")).optional(),

  relay: list(z.enum(["sampling", "roots"])).optional(),
  isolation: z.enum(["shared", "caller"]).optional(),
  binding: z.string().min(1).optional(),
  auth: authSetting.optional(),
  headers: z.record(z.string().regex(/^[\w-]+$/, "expected a header's name"), headerValue).optional(),
  args: z.array(scalar).optional(),
  env: z.record(z.string(), scalar).optional(),
  cwd: z.string().optional(),
  inputSchema: jsonObject.optional(),
});

export type AgentConfig = z.output<typeof fields>;
export type AgentKind = (typeof KINDS)[number];

/** Settings that only some kinds have. Elsewhere they would silently do nothing, so they are refused. */
const ONLY_FOR: Partial<Record<keyof AgentConfig, AgentKind[]>> = {
  binding: ["a2a", "mcp"],
  auth: ["a2a", "mcp"],
  headers: ["a2a", "mcp"],
  relay: ["mcp", "command"],
  isolation: ["command"],
  cache: ["a2a", "mcp", "command", "inbox", "pool", "run", "adapter"],
  cardKey: ["a2a"],
  cardSignature: ["a2a"],
  args: ["command"],
  env: ["command"],
  cwd: ["command"],
  strategy: ["pool"],
  join: ["fork"],
  wait: ["fork"],
  pass: ["pipeline", "fork"],
  ...Object.fromEntries(Object.keys(modelSettings).map((key) => [key, ["model"]])),
  inputSchema: ["run"],
};

/** A lease that runs out is delivered again, unless the operator says that this is not safe. */
const withDefaults = (agent: AgentConfig) => (agent.inbox ? { ...agent, repeatable: agent.repeatable ?? true } : agent);

export const agentFields = fields.overwrite(withDefaults).superRefine((agent, context) => {
  const [kind, other] = KINDS.filter((key) => agent[key] !== undefined);
  if (!kind)
    return context.addIssue({
      code: "custom",
      message: "an agent needs one of a2a, mcp, command, inbox, pool, pipeline, fork and model",
    });
  if (other) return context.addIssue({ code: "custom", path: [other], message: `it is ${kind} already; keep one` });
  for (const [key, kinds] of Object.entries(ONLY_FOR)) {
    if (Reflect.get(agent, key) === undefined || kinds.includes(kind)) continue;
    context.addIssue({ code: "custom", path: [key], message: `only an agent with ${kinds.join(" or ")} takes this` });
  }
});

export const agentSchema = z.preprocess(
  (agent: z.input<typeof fields> | AgentFunction) => (typeof agent === "function" ? { run: agent } : agent),
  agentFields,
);

export function kindOf(agent: AgentConfig): AgentKind {
  return KINDS.find((key) => agent[key] !== undefined) ?? "adapter";
}

/** An agent's name for a server that a client knows as, say, "Brave Search". */
export function nameForServer(title: string): string {
  return (title.match(/[A-Za-z0-9]+(?:[_-][A-Za-z0-9]+)*/g) ?? []).join("-");
}
