import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../../protocol/errors.ts";
import type { AgentStatus } from "../../../../src/agents/directory.ts";
import { GREETING, ignoresTools } from "../../../../src/agents/models/probe.ts";
import type { ModelReply } from "../../../../src/agents/models/provider.ts";
import { type AgentConfig, kindOf, urlOf } from "../../../../src/config/agents.ts";
import type { Endpoint } from "../../../../src/config/sections/model-endpoint.ts";
import type { Services } from "../../../../src/wiring/services.ts";
import { counted } from "../output.ts";
import type { CheckFinding } from "./finding.ts";

const POLL_MS = 100;

/** Waits longer than a gateway's start does, since `npx` may install a server first. */
export async function tryAgents(
  { directory }: Services,
  { timeout, logins }: { timeout: number; logins: string[] },
): Promise<CheckFinding[]> {
  for (const deadline = Date.now() + timeout; Date.now() < deadline && directory.statuses().some(isSilent); ) {
    await sleep(POLL_MS);
  }
  return directory.statuses().flatMap((status) => {
    const subject = `agents.${status.name}`;
    const warnings = status.warnings.map((message): CheckFinding => ({ level: "warning", subject, message }));
    const config = directory.config(status.name);
    const lacksLogin = status.state === "down" && status.problem.includes("needs a login");
    if (!lacksLogin || !logins.includes(status.name)) {
      return [{ subject, ...verdictOn(status, config) }, ...warnings];
    }
    const message = "Signed in, but not tried: that could spend the refresh token that the gateway needs.";
    return { subject, level: "warning", message };
  });
}

function isSilent(status: AgentStatus): boolean {
  return status.state === "starting" || (status.state === "down" && status.problem.endsWith("gives no answer."));
}

function verdictOn(status: AgentStatus, config: AgentConfig): Omit<CheckFinding, "subject"> {
  const { name, kind, skills } = status;
  if (status.state === "up") {
    const message = `${kind}, ${counted(skills, "skill")}${config.inbox?.transport ? "; its broker answers" : ""}.`;
    return { level: "ok", message };
  }
  const problem = "problem" in status ? status.problem : `${name} gives no answer.`;
  if (config.inbox?.transport) return { level: "problem", message: problem };
  // A team is down for a member that has a finding of its own, or until members register.
  if (config.pool || kindOf(config).staysInside) return { level: "warning", message: problem };
  const slow = isSilent(status) ? " If it is only slow, raise --wait." : "";
  return { level: "problem", message: `${problem} ${adviceFor(config, problem)}${slow}`.trim() };
}

/** Returns advice for the problems that a gateway takes as temporary. Other messages already have their own. */
function adviceFor(config: AgentConfig, problem: string): string {
  if (kindOf(config).isChildProcess)
    return "Check its command, args and env: of your environment it gets only PATH, HOME and the like.";
  const url = urlOf(config);
  if (!url || !/no connection|no answer/.test(problem)) return "";
  return `Check that it runs at ${new URL(url).origin}.`;
}

/** Only a request shows that a model's address, key and name are all right. Equal endpoints share one. */
export function tryModels({ models, settings }: Services, timeout: number): Promise<CheckFinding[]> {
  const { agents, routing } = settings().config;
  const tries = new Map<string, Promise<ModelReply | number[][]>>();
  const attempt = async (
    subject: string,
    endpoint: Endpoint,
    use: "chat" | "embed",
    hasTools = false,
  ): Promise<CheckFinding> => {
    const once = { ...endpoint, timeout, retries: 0 };
    const key = JSON.stringify([use, once]);
    const answer = tries.get(key) ?? (use === "chat" ? models.chat([once], GREETING) : models.embed(once, ["OK"]));
    tries.set(key, answer);
    try {
      const reply = await answer;
      if (hasTools && "usage" in reply && (await ignoresTools(models, once, reply))) {
        const message = `${endpoint.name} answers, but its server seems to show it no tools. Use a model or a chat template that has them.`;
        return { level: "warning", subject, message };
      }
      return { level: "ok", subject, message: `${endpoint.name} answers.` };
    } catch (error) {
      return { level: "problem", subject, message: messageOf(error).replace("No model answered. ", "") };
    }
  };
  return Promise.all([
    ...[...agents].flatMap(([name, { model = [], tools = [] }]) =>
      model.map((one) => attempt(`agents.${name}.model`, one, "chat", tools.length > 0)),
    ),
    ...(routing.model ?? []).map((one) => attempt("routing.model", one, "chat")),
    ...(routing.embeddings ? [attempt("routing.embeddings", routing.embeddings, "embed")] : []),
  ]);
}

/** Reads the identity provider's metadata, which a gateway first does when someone signs in. */
export async function tryProvider({ signIn, settings }: Services): Promise<CheckFinding[]> {
  if (!settings().config.oauth?.signIn) return [];
  const subject = "oauth.issuer";
  try {
    const { scopes } = await signIn.askOf("");
    return [{ level: "ok", subject, message: `It answers, and is asked for ${scopes.join(", ")}.` }];
  } catch (error) {
    return [{ level: "problem", subject, message: messageOf((error instanceof Error && error.cause) || error) }];
  }
}
