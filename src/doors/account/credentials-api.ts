/** Logins at agents, for a caller without a browser and for an admin. No route gives a secret back. */
import * as z from "zod";
import { isoTime } from "../../../protocol/encoding.ts";
import { attempt, WaybillError } from "../../../protocol/errors.ts";
import { check } from "../../../protocol/json.ts";
import { readParams } from "../http/body.ts";
import type { RequestContext } from "../http/request-context.ts";
import { callerOf, paramOf } from "../http/request-context.ts";
import { json, NO_STORE } from "../http/respond.ts";
import type { Route } from "../http/route.ts";
import { route } from "../http/route.ts";
import type { ConnectionServices } from "./connections.ts";
import { agentToConnect, disconnect, keyFor, saveConnection, statesOf } from "./connections.ts";

const PAGE_SIZE = 1000;

const keySchema = z.strictObject({ key: z.string() });
const ownReply = z.object({
  credentials: z.array(
    z.object({
      agent: z.string(),
      kind: z.enum(["login", "key"]),
      state: z.enum(["connected", "refused", "missing"]),
      connectedAt: z.string().optional(),
      lacks: z.array(z.string()).optional().describe("The scopes that the agent has asked for since."),
    }),
  ),
});
const listQuery = z.object({
  caller: z.string().optional().describe("Only this caller's."),
  cursor: z
    .string()
    .regex(/^[\da-f]{48}$/, "expected the last page's nextCursor")
    .optional(),
});
export const credentialListReply = z.object({
  credentials: z.array(
    z.object({ caller: z.string(), agent: z.string(), connectedAt: z.string(), isRefused: z.boolean() }),
  ),
  nextCursor: z.string().optional(),
});

type CredentialRequest = RequestContext<ConnectionServices>;

export const ownCredentialRoutes: Route<ConnectionServices>[] = [
  route.caller.get("/account/credentials", listOwn, {
    id: "listOwnCredentials",
    summary: "The agents that take the caller's own login",
    replies: { 200: ["How each stands.", ownReply] },
  }),
  route.caller.put("/account/credentials/:agent", putKey, {
    id: "putOwnKey",
    summary: "Give the caller's own key for an agent",
    body: [keySchema],
    replies: { 204: ["It is stored, and the tasks that waited for it go on."] },
  }),
  route.caller.delete(
    "/account/credentials/:agent",
    (request: CredentialRequest) => remove(request, callerOf(request).name),
    {
      id: "removeOwnCredential",
      summary: "Remove the caller's own login or key at an agent",
      replies: { 204: ["It is gone."] },
    },
  ),
];

export const credentialAdminRoutes: Route<ConnectionServices>[] = [
  route.admin.get("/admin/credentials", listAll, {
    id: "listCredentials",
    summary: "Who has connected to which agent",
    query: listQuery,
    replies: { 200: ["One page.", credentialListReply] },
  }),
  route.admin.delete(
    "/admin/credentials/:caller/:agent",
    (request: CredentialRequest) => remove(request, paramOf(request, "caller")),
    {
      id: "removeCredential",
      summary: "Remove anyone's login or key at an agent",
      replies: { 204: ["It is gone."] },
      owner: (params) => attempt(() => decodeURIComponent(params.caller ?? "")),
    },
  ),
];

async function listOwn(request: CredentialRequest): Promise<Response> {
  return json({ credentials: await statesOf(request, callerOf(request)) }, 200, NO_STORE);
}

async function putKey(request: CredentialRequest): Promise<Response> {
  const caller = callerOf(request);
  const agent = agentToConnect(request, caller);
  const { key } = await readParams(request, keySchema, "credential");
  await saveConnection(request, caller, agent.name, keyFor(agent, key));
  return new Response(null, { status: 204 });
}

async function listAll({ c, services }: CredentialRequest): Promise<Response> {
  const { caller: person, cursor } = check(listQuery, c.req.query(), "INVALID_PARAMS", "query");
  const { connections, next } = await services.credentials.list(
    person ? { person } : { after: cursor, limit: PAGE_SIZE },
  );
  const credentials = connections.map(({ person: caller, agent, connectedAt, refusal }) => {
    return { caller, agent, connectedAt: isoTime(connectedAt), isRefused: refusal !== undefined };
  });
  return json({ credentials, nextCursor: next });
}

async function remove(request: CredentialRequest, person: string): Promise<Response> {
  if (await disconnect(request, person, paramOf(request, "agent"))) return new Response(null, { status: 204 });
  throw new WaybillError("NOT_FOUND", "There is no such credential.");
}
