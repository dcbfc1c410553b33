import { decodeJwt } from "jose";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { KeyTable } from "../../src/auth/callers/key-table.ts";
import { oauthCallerName } from "../../src/auth/callers/oauth.ts";
import { isDelegator } from "../../src/auth/delegation-rights.ts";
import type { Config } from "../../src/config/schema.ts";
import { problem } from "../../src/doors/http/respond.ts";
import { shardOfDelegated } from "./delegated.ts";
import { CALL_HEADER, NAME_HEADER, SHARDS, shardName, shardOfId, shardOfOwner, stubOf } from "./objects.ts";
import type { Bindings } from "./runtime.ts";
import { settingsOf } from "./settings.ts";
import type { Shard } from "./shard/shard.ts";
import { afterUpload } from "./upload.ts";

/** The one request that changes another caller's task, and so must run where that task lives. */
const ESCALATION = /^\/admin\/escalations\/([^/]+)/;
/** With a ticket, this has no login to tell its shard by. */
const SUBSCRIPTION = /^\/a2a\/tasks\/([^/]+):subscribe$/;

const keyTables = new WeakMap<Config, KeyTable<string>>();

/** Passes a request to the shard of its caller. It decides nothing else: the shard checks the login. */
export async function serve(request: Request, env: Bindings): Promise<Response> {
  try {
    const { config } = settingsOf(env);
    const { pathname, searchParams } = new URL(request.url);
    const ticketed = searchParams.has("ticket") ? SUBSCRIPTION.exec(pathname) : null;
    const shard =
      shardOfId((ticketed ?? ESCALATION.exec(pathname))?.[1] ?? "") ?? (await shardOfCaller(request, config));
    const headers = new Headers(request.headers);
    headers.set(NAME_HEADER, shardName(shard));
    headers.delete(CALL_HEADER);
    const stub = env.WAYBILL.get(env.WAYBILL.idFromName(shardName(shard)));
    const response = await stub.fetch(new Request(request, { headers, redirect: "manual" }));
    // An operator's change is in force on every shard by the time that it is acknowledged.
    if (response.ok && request.method !== "GET" && pathname.startsWith("/admin/") && !ESCALATION.test(pathname)) {
      await Promise.all(SHARDS.map((each) => stubOf<Shard>(env.WAYBILL, shardName(each)).sync()));
    }
    return response;
  } catch (error) {
    console.error(messageOf(error));
    return afterUpload(request, problem(error instanceof WaybillError ? error : restarted()));
  }
}

async function shardOfCaller(request: Request, config: Config): Promise<number> {
  const name = claimedCaller(request, config);
  const mayDelegate = name !== undefined && isDelegator(config, name);
  return (mayDelegate ? await shardOfDelegated(request, config.limits.requestBytes) : undefined) ?? shardOfOwner(name);
}

function claimedCaller({ headers }: Request, config: Config): string | undefined {
  const credential = headers.get("authorization")?.replace(/^\S+ +/, "");
  if (!credential) return undefined;
  const name = keyTableOf(config).find(credential);
  if (name !== undefined || !config.oauth) return name;
  try {
    return oauthCallerName(decodeJwt(credential));
  } catch {
    return undefined;
  }
}

function keyTableOf(config: Config): KeyTable<string> {
  const known = keyTables.get(config);
  if (known) return known;
  const table = new KeyTable<string>();
  for (const [name, { key }] of Object.entries(config.callers ?? {})) table.add(key, name);
  keyTables.set(config, table);
  return table;
}

function restarted(): WaybillError {
  const message =
    "The object that had the request was restarted or is overloaded. A task that it acknowledged goes on.";
  return new WaybillError("SHUTTING_DOWN", message, { retryAfter: 1 });
}
