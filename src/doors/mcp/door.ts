import { hasCode, WaybillError } from "../../../protocol/errors.ts";
import { isObject, type JsonObject } from "../../../protocol/json.ts";
import { idOf, parseRequest } from "../../../protocol/jsonrpc.ts";
import type { Core } from "../../core.ts";
import { readJson } from "../http/body.ts";
import { agentOf, callerOf, type Door, expectMethod, publicError, type Visit } from "../http/request-context.ts";
import { LAST_BATCH_VERSION, serveBatch } from "./batch.ts";
import { Answers } from "./calls/answers.ts";
import { Calls } from "./calls/call.ts";
import { serveTaskMethod, TASK_METHODS } from "./calls/tasks.ts";
import { type Client, legacyVersion, modernClient, VERSION_HEADER } from "./envelope.ts";
import { accepted, refuse, respond } from "./errors.ts";
import { Audience } from "./lists/subscribers.ts";
import { createLists } from "./server.ts";
import { newSessionId, readHeader, readLogLevel, SESSION_HEADER, Sessions } from "./sessions/session.ts";
import { SharedSessions } from "./sessions/shared-sessions.ts";

/** MCP over Streamable HTTP, in both eras. It serves calls, tasks and sessions, and leaves the rest to the lists. */
export function createMcpDoor(): Door & { close(): Promise<void> } {
  let shared: SharedSessions | undefined;
  const audience = new Audience();
  const lists = createLists(audience, () => shared);
  const sessions = new Sessions();
  const calls = new Calls();
  const answers = new Answers();

  /** Until its first request, a node has nothing that another could ask of it. */
  function share(core: Core): void {
    const { commons } = core;
    if (!commons) return;
    shared = new SharedSessions({ core, commons, sessions, audience });
    calls.share(commons);
    answers.share(core);
  }

  /** Brings this node up to date on the session that a request names. What is no session is refused later. */
  async function recall(visit: Visit): Promise<void> {
    const { id } = readHeader(callerOf(visit), visit.c.req.header(SESSION_HEADER) ?? "");
    if (id) await shared?.recall(id);
  }

  /** Nobody, if the message is not of the legacy era. */
  function legacyClient(visit: Visit, body?: unknown): Client | undefined {
    const version = legacyVersion(visit.c.req, body);
    if (!version) return undefined;
    const header = visit.c.req.header(SESSION_HEADER);
    if (!header || (isObject(body) && body.method === "initialize"))
      return { era: "legacy", version, capabilities: {} };
    const session = sessions.find(callerOf(visit), header);
    const { capabilities } = session;
    return { era: "legacy", version: session.version, capabilities, session, logLevel: sessions.logLevel(session) };
  }

  async function post(visit: Visit, body: unknown): Promise<Response> {
    try {
      if (!isObject(body)) throw new WaybillError("INVALID_REQUEST", "A JSON-RPC message is an object.");
      const spending = visit.core.throttle.inquire(callerOf(visit), body.method);
      if (spending) await spending;
      const client = legacyClient(visit, body);
      return await (client ? postLegacy(visit, body, client) : postModern(visit, body));
    } catch (error) {
      return refuse(publicError(visit, error), idOf(body));
    }
  }

  async function postModern(visit: Visit, body: JsonObject): Promise<Response> {
    if (body.method !== "tools/call" && !TASK_METHODS.includes(body.method)) return lists.post(visit, body);
    const request = parseRequest(body);
    const { id, method, params } = request;
    const client = modernClient(visit.c.req, request);
    if (!client || id === undefined) return lists.post(visit, body);
    if (method === "tools/call") return calls.serve(visit, { id, params, client });
    return respond(id, await serveTaskMethod(visit, { ...request, client, answers }));
  }

  async function postLegacy(visit: Visit, body: JsonObject, client: Client): Promise<Response> {
    const { session } = client;
    if (!("method" in body) && ("result" in body || "error" in body)) {
      await answers.takeResponse(visit, client, body).catch((error: unknown) => {
        if (!hasCode(error, "TASK_NOT_FOUND")) throw error;
      });
      return accepted();
    }
    const { id, method, params } = parseRequest(body);
    if (method === "notifications/cancelled") {
      if (session) await calls.cancel(visit, session, params.requestId);
      return accepted();
    }
    if (id !== undefined && method === "tools/call") return calls.serve(visit, { id, params, client });
    if (id !== undefined && method === "logging/setLevel") {
      const level = readLogLevel(params);
      // Without a session there is nowhere to keep it.
      if (session) await (shared ?? sessions).setLogLevel(session.id, level);
      return respond(id, { result: {} });
    }
    const response = await lists.post(visit, body, session);
    if (method === "initialize" && response.ok) {
      response.headers.set(SESSION_HEADER, newSessionId(callerOf(visit), params));
    }
    return response;
  }

  function postBatch(visit: Visit, batch: unknown[]): Promise<Response> {
    const version = legacyClient(visit)?.session?.version ?? visit.c.req.header(VERSION_HEADER) ?? LAST_BATCH_VERSION;
    if (version > LAST_BATCH_VERSION) {
      throw new WaybillError("INVALID_REQUEST", `MCP has no batches after ${LAST_BATCH_VERSION}. Send each alone.`);
    }
    return serveBatch(visit, batch, (message) => post(visit, message));
  }

  return {
    async serve(visit) {
      const { c } = visit;
      callerOf(visit);
      agentOf(visit);
      if (!shared) share(visit.core);
      if (shared) await recall(visit);
      const session = c.req.method === "POST" ? undefined : legacyClient(visit)?.session;
      if (session && c.req.method === "GET") return lists.listen(visit, session);
      if (session && c.req.method === "DELETE") {
        await (shared ?? sessions).end(session.id);
        lists.end(session);
        return new Response(null, { status: 200 });
      }
      expectMethod(c, "POST");
      const body = await readJson(visit);
      return Array.isArray(body) ? postBatch(visit, body) : post(visit, body);
    },
    refuse: (error) => refuse(error, null),
    close: () => lists.close(),
  };
}
