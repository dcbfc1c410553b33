import { hasCode, WaybillError } from "../../../protocol/errors.ts";
import { isObject, type JsonObject } from "../../../protocol/json.ts";
import { idOf, parseRequest } from "../../../protocol/jsonrpc.ts";
import { readJson } from "../http/body.ts";
import { agentOf, callerOf, methodNotAllowed, publicError } from "../http/request-context.ts";
import { LAST_BATCH_VERSION, serveBatch } from "./batch.ts";
import { Answers } from "./calls/answers.ts";
import { Calls } from "./calls/call.ts";
import { serveTaskMethod, TASK_METHODS } from "./calls/tasks.ts";
import { assertSmallParams, legacyVersion, type McpClient, modernClient, VERSION_HEADER } from "./envelope.ts";
import { accepted, refuse, respond } from "./errors.ts";
import { Subscribers } from "./lists/changes/subscribers.ts";
import { Inventory } from "./lists/inventory.ts";
import { createLists } from "./lists/lists.ts";
import { previewOfAddress } from "./preview-size.ts";
import type { ClusterServices, McpRequest } from "./services.ts";
import { newSessionId, readLogLevel, SESSION_HEADER, Sessions } from "./sessions/session.ts";
import { SharedSessions } from "./sessions/shared-sessions.ts";

/** The MCP methods that put an agent to work without a task. */
const INQUIRIES: unknown[] = ["resources/read", "resources/subscribe", "prompts/get", "completion/complete"];

export interface McpDoor {
  serve(request: McpRequest): Promise<Response>;
  close(): Promise<void>;
}

/** MCP over Streamable HTTP, modern and legacy. It serves calls, tasks and sessions, and passes the rest to `Lists`. */
export function createMcpDoor(nodes: ClusterServices | undefined): McpDoor {
  const inventory = new Inventory();
  const subscribers = new Subscribers(inventory);
  const sessions = nodes ? new SharedSessions(nodes, subscribers) : new Sessions();
  const lists = createLists(subscribers, sessions, inventory);
  const calls = new Calls(nodes, inventory);
  const answers = new Answers(nodes);

  /** Returns undefined if the message is not of the legacy era. */
  function legacyClient(request: McpRequest, body?: unknown): McpClient | undefined {
    const version = legacyVersion(request.c.req, body);
    if (!version) return undefined;
    const header = request.c.req.header(SESSION_HEADER);
    if (!header || (isObject(body) && body.method === "initialize"))
      return { era: "legacy", version, capabilities: {} };
    const session = sessions.find(callerOf(request), header);
    const { capabilities } = session;
    return { era: "legacy", version: session.version, capabilities, session, logLevel: sessions.logLevel(session) };
  }

  async function post(request: McpRequest, body: unknown): Promise<Response> {
    try {
      if (!isObject(body)) throw new WaybillError("INVALID_REQUEST", "A JSON-RPC message is an object.");
      assertSmallParams(body);
      const caller = callerOf(request);
      if (INQUIRIES.includes(body.method)) await request.services.quotas.countInquiry(caller);
      const client = legacyClient(request, body);
      return await (client ? postLegacy(request, body, client) : postModern(request, body));
    } catch (error) {
      return refuse(publicError(request, error), idOf(body));
    }
  }

  async function postModern(request: McpRequest, body: JsonObject): Promise<Response> {
    if (body.method !== "tools/call" && !TASK_METHODS.includes(body.method)) return lists.post(request, body);
    const rpc = parseRequest(body);
    const { id, method, params } = rpc;
    const client = modernClient(request.c.req, rpc);
    if (!client || id === undefined) return lists.post(request, body);
    if (method === "tools/call") return calls.serve(request, { id, params, client });
    return respond(id, await serveTaskMethod(request, { ...rpc, client, answers, inventory }));
  }

  async function postLegacy(request: McpRequest, body: JsonObject, client: McpClient): Promise<Response> {
    const { session } = client;
    if (!("method" in body) && ("result" in body || "error" in body)) {
      await answers.takeResponse(request, client, body).catch((error: unknown) => {
        if (!hasCode(error, "TASK_NOT_FOUND")) throw error;
      });
      return accepted();
    }
    const { id, method, params } = parseRequest(body);
    if (method === "notifications/cancelled") {
      if (session) await calls.cancel(session, params.requestId);
      return accepted();
    }
    if (id !== undefined && method === "tools/call") return calls.serve(request, { id, params, client });
    if (id !== undefined && method === "logging/setLevel") {
      const level = readLogLevel(params);
      // Without a session there is nowhere to keep it.
      if (session) await sessions.setLogLevel(session.id, level);
      return respond(id, { result: {} });
    }
    const response = await lists.post(request, body, session);
    if (method === "initialize" && response.ok) {
      response.headers.set(SESSION_HEADER, newSessionId(callerOf(request), params));
    }
    return response;
  }

  function postBatch(request: McpRequest, batch: unknown[]): Promise<Response> {
    const version =
      legacyClient(request)?.session?.version ?? request.c.req.header(VERSION_HEADER) ?? LAST_BATCH_VERSION;
    if (version > LAST_BATCH_VERSION) {
      throw new WaybillError("INVALID_REQUEST", `MCP has no batches after ${LAST_BATCH_VERSION}. Send each alone.`);
    }
    return serveBatch(request, batch, (message) => post(request, message));
  }

  return {
    async serve(request) {
      const { c } = request;
      agentOf(request);
      previewOfAddress(request);
      if (sessions.refresh) await sessions.refresh(callerOf(request), c.req.header(SESSION_HEADER) ?? "");
      const session = c.req.method === "POST" ? undefined : legacyClient(request)?.session;
      if (session && c.req.method === "GET") return lists.listen(request, session);
      if (session && c.req.method === "DELETE") {
        await sessions.end(session.id);
        lists.end(session);
        return new Response(null, { status: 200 });
      }
      if (c.req.method !== "POST") throw methodNotAllowed(["POST"]);
      const body = await readJson(request);
      return Array.isArray(body) ? postBatch(request, body) : post(request, body);
    },
    close: () => lists.close(),
  };
}
