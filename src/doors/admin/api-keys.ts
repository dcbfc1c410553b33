import * as z from "zod";
import { didYouMean } from "../../../cards/names.ts";
import { isoTime } from "../../../protocol/encoding.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { check } from "../../../protocol/json.ts";
import type { ApiKey, ApiKeys } from "../../auth/callers/issued/api-keys.ts";
import type { Credentials } from "../../auth/personal/credentials.ts";
import type { Config } from "../../config/schema.ts";
import { callerName } from "../../config/sections/access.ts";
import { duration, list } from "../../config/units.ts";
import { readParams } from "../http/body.ts";
import type { RequestContext } from "../http/request-context.ts";
import { callerOf, paramOf } from "../http/request-context.ts";
import { json } from "../http/respond.ts";
import type { Route } from "../http/route.ts";
import { route } from "../http/route.ts";

const PAGE_SIZE = 1000;
const MAX_GRANTS = 1000;
const MAX_LIFETIME_MS = 100 * 365 * 86_400_000;

const orderSchema = z.strictObject({
  name: callerName.describe("The caller that the key logs in as."),
  roles: list(z.string()).default([]),
  allow: list(z.string().max(256)).pipe(z.array(z.string()).max(MAX_GRANTS)).default([]),
  expiresIn: duration.pipe(z.number().max(MAX_LIFETIME_MS)).optional().describe("A duration, such as 90d."),
});

const keyReply = z.object({
  id: z.string(),
  name: z.string(),
  roles: z.array(z.string()),
  allow: z.array(z.string()),
  createdAt: z.string(),
  createdBy: z.string(),
  expiresAt: z.string().optional(),
  lastUsedAt: z.string().optional().describe("Exact to a minute."),
});
export const newKeyReply = keyReply.extend({ key: z.string().describe("It is shown only here.") });
export const keyListReply = z.object({ keys: z.array(keyReply), nextCursor: z.string().optional() });

const ID = /^[\da-f]{48}$/;
const pageQuery = z.object({ cursor: z.string().regex(ID, "expected the last page's nextCursor").optional() });

export interface ApiKeyServices {
  apiKeys: ApiKeys;
  credentials: Credentials;
}

export const apiKeyRoutes: Route<ApiKeyServices>[] = [
  route.admin.get("/admin/api-keys", listKeys, {
    id: "listApiKeys",
    summary: "The keys that were issued by API, without their values",
    query: pageQuery,
    replies: { 200: ["One page.", keyListReply] },
  }),
  route.admin.post("/admin/api-keys", createKey, {
    id: "createApiKey",
    summary: "Issue a key",
    body: [orderSchema],
    replies: { 201: ["The key.", newKeyReply] },
  }),
  route.admin.delete("/admin/api-keys/:id", revokeKey, {
    id: "revokeApiKey",
    summary: "Revoke a key",
    replies: { 204: ["It works nowhere any more."] },
  }),
];

async function listKeys({ c, services }: RequestContext<ApiKeyServices>): Promise<Response> {
  const { cursor } = check(pageQuery, c.req.query(), "INVALID_PARAMS", "query");
  const { keys, next } = await services.apiKeys.list({ after: cursor, limit: PAGE_SIZE });
  return json({ keys: keys.map(viewOf), nextCursor: next });
}

async function createKey(request: RequestContext<ApiKeyServices>): Promise<Response> {
  const { apiKeys, credentials, settings, log } = request.services;
  const { expiresIn, ...order } = await readParams(request, orderSchema, "key");
  request.subject = order.name;
  assertKnown(settings().config, order);
  // A name without a key that works may now be someone else's, who must not get the last holder's logins at agents.
  const left = (await apiKeys.hasCaller(order.name))
    ? []
    : (await credentials.list({ person: order.name })).connections;
  for (const { person, agent } of left) await credentials.remove(person, agent);
  const createdAt = Date.now();
  const key = { ...order, createdAt, createdBy: callerOf(request).name, expiresAt: expiresIn && createdAt + expiresIn };
  const { id, secret } = await apiKeys.create(key);
  log("info", `${key.createdBy} has issued a key to ${key.name}.`, { id });
  return json({ ...viewOf({ id, ...key }), key: secret }, 201);
}

async function revokeKey(request: RequestContext<ApiKeyServices>): Promise<Response> {
  const { apiKeys, log } = request.services;
  const id = paramOf(request, "id");
  const key = ID.test(id) && (await apiKeys.revoke(id));
  if (!key) throw new WaybillError("NOT_FOUND", "No key has that id. /admin/api-keys lists them.");
  request.subject = key.name;
  log("info", `${callerOf(request).name} has revoked a key.`, { id });
  return new Response(null, { status: 204 });
}

function assertKnown(config: Config, { name, roles, allow }: Pick<ApiKey, "name" | "roles" | "allow">): void {
  if (Object.hasOwn(config.callers ?? {}, name)) {
    throw new WaybillError("CONFLICT", `The configuration has a caller ${name}. Choose another name.`);
  }
  const expect = (what: string, names: string[], known: string[]) => {
    const unknown = names.find((one) => !known.includes(one))?.slice(0, 64);
    if (unknown === undefined) return;
    throw new WaybillError(
      "INVALID_PARAMS",
      `No ${what} is named ${JSON.stringify(unknown)}.${didYouMean(unknown, known)}`,
    );
  };
  expect("role", roles, Object.keys(config.roles));
  const agents = allow.flatMap((grant) => (grant === "*" ? [] : grant.replace(/\/.*/s, "")));
  expect("agent", agents, [...config.agents.keys()]);
}

function viewOf({ createdAt, expiresAt, lastUsedAt, ...key }: ApiKey & { id: string }): z.infer<typeof keyReply> {
  const timeOf = (time: number | undefined) => (time === undefined ? undefined : isoTime(time));
  return { ...key, createdAt: isoTime(createdAt), expiresAt: timeOf(expiresAt), lastUsedAt: timeOf(lastUsedAt) };
}
