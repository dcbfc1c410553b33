import { WaybillError } from "../../protocol/errors.ts";
import { isObject } from "../../protocol/json.ts";
import type { Keys } from "../../src/auth/keys/keyring.ts";
import { readConfig } from "../../src/config/file/read.ts";
import { isUrl } from "../../src/config/kinds/openapi.ts";
import type { Config } from "../../src/config/schema.ts";
import { assertClosed } from "../../src/gateway.ts";
import { choiceIn, LEVELS, type LogLevel } from "../../src/io/log.ts";
import { NEEDS_A_NAME, settingAtIpAddress } from "./outbound/addresses.ts";
import type { Bindings, Fetcher } from "./runtime.ts";

/** An isolate has 128 MB, and a body exists several times over on its way through. Each shard has a cache. */
const DEFAULT_LIMITS = {
  requestBytes: "8MiB",
  replyBytes: "8MiB",
  jsonValues: "1500000",
  cacheBytes: "2MiB",
};

export interface WorkerSettings {
  config: Config;
  keys: Keys;
  logLevel: LogLevel;
}

const known = new WeakMap<Bindings, WorkerSettings>();

/** Reads the variables and secrets, once for each isolate. Throws if they are invalid. */
export function settingsOf(env: Bindings): WorkerSettings {
  const settings = known.get(env) ?? read(env);
  known.set(env, settings);
  return settings;
}

export function serviceBinding(env: Bindings, name: string): Fetcher | undefined {
  const binding: unknown = Reflect.get(env, name);
  return isObject(binding) && typeof binding.fetch === "function" ? Reflect.get(env, name) : undefined;
}

function read(env: Bindings): WorkerSettings {
  const { WAYBILL, WAYBILL_CONFIG, WAYBILL_SIGNING_KEY, WAYBILL_VAULT_KEY } = env;
  if (!WAYBILL) throw invalid("Bind the Durable Object class WaybillObject as WAYBILL, in wrangler.toml.");
  if (!WAYBILL_CONFIG)
    throw invalid("Set WAYBILL_CONFIG to the configuration: wrangler secret put WAYBILL_CONFIG < waybill.yaml");
  if (!WAYBILL_SIGNING_KEY || !WAYBILL_VAULT_KEY) {
    throw invalid("Set the secrets WAYBILL_SIGNING_KEY and WAYBILL_VAULT_KEY. Make them with: waybill keys new");
  }
  const config = readConfig(configText(env), { source: "WAYBILL_CONFIG", env: { ...env }, limits: DEFAULT_LIMITS });
  assertClosed(config, { routesByHost: true });
  for (const [name, { command, binding, inbox, openapi }] of config.agents) {
    if (inbox?.transport)
      throw invalid(`Workers can't reach Redis or Kafka. Remove inbox.transport from ${name}, or run on Node.`);
    if (command)
      throw invalid(
        `Workers can't run the command of ${name}. Serve it over HTTP, say with waybill serve on Node, and use mcp.`,
      );
    if (openapi && !isUrl(openapi)) throw invalid(`Workers have no files. Give the openapi of ${name} as a URL.`);
    if (binding && !serviceBinding(env, binding))
      throw invalid(`${name} needs the service binding ${binding}. Add it to wrangler.toml.`);
  }
  const unreachable = settingAtIpAddress(config);
  if (unreachable) throw invalid(`${unreachable}: ${NEEDS_A_NAME}.`);
  const logLevel = choiceIn(env, "WAYBILL_LOG_LEVEL", LEVELS) ?? "info";
  return { config, keys: { WAYBILL_SIGNING_KEY, WAYBILL_VAULT_KEY }, logLevel };
}

/** A variable holds 5 KB, so a longer text goes on in WAYBILL_CONFIG_2, WAYBILL_CONFIG_3 and so on. */
function configText(env: Bindings): string {
  if (typeof env.WAYBILL_CONFIG !== "string") return JSON.stringify(env.WAYBILL_CONFIG);
  const parts = [env.WAYBILL_CONFIG];
  for (;;) {
    const next: unknown = Reflect.get(env, `WAYBILL_CONFIG_${parts.length + 1}`);
    if (typeof next !== "string") return parts.join("\n");
    parts.push(next);
  }
}

function invalid(message: string): WaybillError {
  return new WaybillError("INVALID_CONFIG", message);
}
