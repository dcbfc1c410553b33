import { fromUtf8 } from "../../protocol/encoding.ts";
import { isObject, pick } from "../../protocol/json.ts";
import { type AgentConfig, kindOf } from "../config/agents.ts";
import { proxyUrls } from "../config/proxies.ts";
import type { Config } from "../config/schema.ts";
import type { TelemetrySettings, Variables } from "../config/sections/telemetry.ts";
import { basicAuthOf, percentDecoded } from "../io/outbound/url-login.ts";
import { CredentialNames, isCredentialName, isPlaceholder } from "./text/places/names.ts";
import { looksGenerated } from "./text/values/generated.ts";

/** `--token=X`, `TOKEN=X` and `Authorization: X` as one argument. */
const ASSIGNMENT = /^-{0,2}([\w.-]+)(?:=|: *(?!\/\/))(.+)$/s;

/** A header of any name may hold a key. A shorter value is likely a tenant or a data set, and may be any word. */
const SHORTEST_KEY = 16;

/** Every secret in the configuration, except those of the `registered` agents, which it doesn't vouch for. */
export function configuredSecrets(config: Config, registered: ReadonlySet<string> = new Set()): string[] {
  const { agents, boundary, ...rest } = config;
  const names = new CredentialNames(boundary.keys);
  const ofAgents = [...agents].flatMap(([name, agent]) => (registered.has(name) ? [] : secretsOfAgent(agent, names)));
  return distinct([...inSettings(rest, names), ...collectorSecrets(rest.telemetry), ...ofAgents]);
}

export function secretsOfAgent(agent: AgentConfig, names: CredentialNames): string[] {
  const kind = kindOf(agent);
  const settings = kind.credentials?.(agent) ?? pick(agent, (key) => key in kind.settings);
  const fixed = Object.values(agent.perSkill ?? {}).map((skill) => skill.fixed);
  return distinct([...inSettings([settings, fixed], names), ...inArguments(agent.args ?? [], names)]);
}

/** The secrets in the environment: a collector's headers and login, and the proxies' logins. */
export function environmentSecrets(collector: Variables, env: Readonly<Record<string, unknown>> = {}): string[] {
  const urls = [collector.url ?? [], proxyUrls(env)].flat();
  return [...collectorSecrets(collector), ...distinct(urls.flatMap(inLogin))];
}

/** The keys among the headers for a telemetry collector. */
function collectorSecrets({ headers = {} }: Pick<TelemetrySettings, "headers"> = {}): string[] {
  return Object.entries(headers)
    .filter(([name, value]) => value.length >= SHORTEST_KEY || isCredentialName(name))
    .map(([, value]) => value.replace(/^\w+ +/, ""));
}

function distinct(secrets: string[]): string[] {
  return [...new Set(secrets)].filter((secret) => secret && !isPlaceholder(secret));
}

function* inSettings(value: unknown, names: CredentialNames, name = ""): Generator<string> {
  if (typeof value === "string") yield* inText(name, value, names);
  else if (Array.isArray(value)) for (const item of value) yield* inSettings(item, names, name);
  else if (isObject(value)) for (const [key, item] of Object.entries(value)) yield* inSettings(item, names, key);
}

function* inArguments(args: readonly string[], names: CredentialNames): Generator<string> {
  for (const [index, argument] of args.entries()) {
    const flag = /^--?([\w.-]+)$/.exec(args[index - 1] ?? "")?.[1];
    if (!argument.startsWith("--")) yield* inText(flag ?? "", argument, names);
    const [, name, value] = ASSIGNMENT.exec(argument) ?? [];
    if (name && value) yield* [...inText(name, value, names), ...inArguments([value], names)];
  }
}

function* inText(name: string, value: string, names: CredentialNames): Generator<string> {
  const isGeneratedKey = /key$/i.test(name) && names.inText(name) !== null && looksGenerated(value);
  if (names.has(name) || isGeneratedKey || name === "key" || name === "bearer") {
    yield value.replace(/^(Bearer|Basic|Token) +/i, "");
  }
  if (!value.includes("://") || !URL.canParse(value)) return;
  const url = new URL(value);
  yield* inLogin(url);
  for (const [key, item] of url.searchParams) yield* inText(key, item, names);
}

/** A URL's password as it is written and as it is meant. Over HTTP, also as it is sent, and a key in the user's place. */
function inLogin(url: URL): string[] {
  const { protocol, username, password } = url;
  const spellings = (text: string) => [text, fromUtf8(percentDecoded(text))];
  if (!protocol.startsWith("http")) return spellings(password);
  const sent = basicAuthOf(url)?.replace("Basic ", "") ?? "";
  return [...spellings(password), sent, ...(looksGenerated(username) ? spellings(username) : [])];
}
