import { WaybillError } from "../../protocol/errors.ts";
import type { Agent, AgentSetup } from "../agents/agent.ts";
import type { CreateAgent } from "../agents/directory.ts";
import { Link } from "../agents/link.ts";
import { personalAgent } from "../agents/personal/agent.ts";
import type { Credentials } from "../auth/personal/credentials.ts";
import { PersonalTokens } from "../auth/personal/tokens.ts";
import type { AuthorizationServer } from "../auth/sign-in/authorization-server.ts";
import { tokensFor } from "../auth/upstream/grants.ts";
import { type AgentConfig, type KindName, kindOf, urlOf } from "../config/agents.ts";
import { isPersonal } from "../config/sections/upstream-auth.ts";
import type { Documents } from "../io/documents.ts";
import type { Http } from "../io/http.ts";
import type { Log } from "../io/log.ts";
import type { MemoryBudget } from "../io/memory/budget.ts";
import { functionAgent } from "../kinds/function.ts";
import type { Inboxes } from "../kinds/inbox/inboxes.ts";
import { modelAgent } from "../kinds/model/agent.ts";
import type { ModelSetup } from "../kinds/model/setup.ts";
import { fork } from "../kinds/teams/fork.ts";
import { pipeline } from "../kinds/teams/pipeline.ts";
import { type WorkflowServices, workflowAgent } from "../kinds/workflow/agent.ts";
import type { Workflow } from "../kinds/workflow/workflow.ts";
import type { Platform } from "../platform.ts";

export interface KindServices extends WorkflowServices, Omit<ModelSetup, "name" | "agent"> {
  memory: MemoryBudget;
  platform: Platform;
  inboxes: Inboxes;
  documents: Documents;
  egress: Http;
  credentials: Credentials;
  signIn: Pick<AuthorizationServer, "subjectTokenFor">;
  solePrincipal(): string | undefined;
}

type Factory = (setup: AgentSetup, services: KindServices) => Agent;

/** What makes an agent of each kind. `config/agents.ts` lists the kinds, and the type checker asks for a line here. */
const FACTORIES: Record<Exclude<KindName, "pool">, Factory> = {
  a2a: (setup, { platform }) => platform.createAgent(setup),
  mcp: (setup, { platform }) => platform.createAgent(setup),
  command: (setup, { platform }) => platform.createAgent(setup),
  openapi: (setup, { platform }) => platform.createAgent(setup),
  inbox: (setup, { inboxes, engine }) => inboxes.agent(setup, engine),
  pipeline: workflow(pipeline),
  fork: workflow(fork),
  model: workflow(modelAgent),
  run: functionAgent,
  adapter: ({ config }) => config.adapter as Agent,
};

/** Makes each agent from its settings, with its credentials and its HTTP client. */
export function agentFactory(services: KindServices): CreateAgent {
  const { platform, settings, documents, vault, egress, credentials, signIn, solePrincipal, log } = services;
  return ({ name, config, secrets, ...hooks }) => {
    const kind = kindOf(config).name;
    if (kind === "pool") throw new Error("A pool is no agent.");
    // A registered agent's address comes from a caller and not from the file, so it must pass the address guard.
    const http = settings().membership.registered.has(name) ? egress : platform.http;
    const { limits } = settings().config;
    const login = { name, config, http, egress, documents, vault };
    const tokens = isPersonal(config)
      ? new PersonalTokens({ ...login, settings, credentials })
      : tokensFor({ ...login, subjectTokenFor: signIn.subjectTokenFor });
    secrets.tokens = tokens;
    const { memory } = services;
    const link = new Link({
      name,
      url: urlOf(config),
      config,
      limits,
      http: boundHttp(config, platform) ?? http,
      tokens,
      memory,
    });
    const withoutSecrets = (line: string) => secrets.withoutGiven(line);
    const ownLog: Log = (level, message, fields) =>
      log(level, settings().boundary.strip(message, { secrets: secrets.follow()() }).value, fields);
    const mayBeUnloaded = platform.whenInUse !== undefined;
    const setup = { name, config, limits, link, http, egress, memory, mayBeUnloaded, withoutSecrets, solePrincipal };
    const whole = { ...setup, log: ownLog, ...hooks };
    const agent = FACTORIES[kind](whole, services);
    return isPersonal(config) ? personalAgent(agent, whole) : agent;
  };
}

function workflow(create: (config: AgentConfig, services: KindServices & { name: string }) => Workflow): Factory {
  return (setup, services) => workflowAgent(create(setup.config, { ...services, name: setup.name }), setup, services);
}

function boundHttp({ binding }: AgentConfig, platform: Platform): Http | undefined {
  if (binding === undefined) return undefined;
  const http = platform.bindingHttp?.(binding);
  if (http) return http;
  throw new WaybillError(
    "INVALID_CONFIG",
    `The binding ${binding} exists on Workers alone. Here, give the agent's own URL.`,
  );
}
