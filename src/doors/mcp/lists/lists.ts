import { shuttingDown } from "../../../../protocol/errors.ts";
import { isObject, type JsonObject, valueAt } from "../../../../protocol/json.ts";
import { parseRequest } from "../../../../protocol/jsonrpc.ts";
import { adopted } from "../../http/respond.ts";
import { legacyVersion, modernClient } from "../envelope.ts";
import { respond } from "../errors.ts";
import { RESULT_SCHEME } from "../preview-size.ts";
import { readLink } from "../previews/read.ts";
import type { McpRequest } from "../services.ts";
import type { ClientSession, Sessions } from "../sessions/session.ts";
import { listenStream, type StreamContext, sessionStream } from "./changes/streams.ts";
import type { Subscribers } from "./changes/subscribers.ts";
import type { Inventory } from "./inventory.ts";
import { Scope } from "./scope.ts";
import type { Sdk } from "./sdk.ts";

/** All of MCP except calls and tasks: negotiation, lists, resources, prompts, and their change notifications. */
export interface Lists {
  post(request: McpRequest, body: unknown, session?: ClientSession): Promise<Response>;
  /** A legacy session's GET stream. */
  listen(request: McpRequest, session: ClientSession): Promise<Response>;
  end(session: ClientSession): void;
  close(): Promise<void>;
}

export function createLists(subscribers: Subscribers, sessions: Sessions, inventory: Inventory): Lists {
  /** Loaded on demand, so that the agents start meanwhile, and callers of A2A never pay for it. */
  let sdk: Promise<Sdk> | undefined;
  let isClosed = false;

  function streamContext(request: McpRequest, capabilities: JsonObject): StreamContext {
    return { scope: new Scope(request, capabilities), inventory, subscribers, signal: request.c.req.raw.signal };
  }

  /** Serves the link of a preview. The SDK would write a large result in one go, and hold up other callers. */
  async function readOwnLink(request: McpRequest, body: unknown, session: ClientSession | undefined) {
    const uri = valueAt(body, ["params", "uri"]);
    if (typeof uri !== "string" || !uri.startsWith(RESULT_SCHEME)) return undefined;
    const { req } = request.c;
    const rpc = parseRequest(body);
    const legacy = { era: "legacy", capabilities: session?.capabilities ?? {} } as const;
    const client = legacyVersion(req, body) ? legacy : modernClient(req, rpc);
    if (!client || rpc.id === undefined) return undefined;
    const metadata = isObject(rpc.params._meta) ? rpc.params._meta : undefined;
    return respond(rpc.id, { result: await readLink({ request, client, inventory, metadata }, uri) });
  }

  return {
    async post(request, body, session) {
      const { req } = request.c;
      if (session) subscribers.touch(session.id);
      if (valueAt(body, ["method"]) === "subscriptions/listen") {
        const listen = parseRequest(body);
        const client = modernClient(req, listen);
        if (listen.id !== undefined && client) {
          return listenStream(streamContext(request, client.capabilities), listen.id, listen.params);
        }
      }
      if (isClosed) throw shuttingDown();
      const linked = valueAt(body, ["method"]) === "resources/read" && (await readOwnLink(request, body, session));
      if (linked) return linked;
      sdk ??= import("./sdk.ts").then(({ createSdk }) => createSdk({ inventory, subscribers, sessions }));
      return adopted(await (await sdk).post(request, body, session));
    },
    listen: (request, { id, capabilities }) =>
      sessions.openStream(id, () => sessionStream(streamContext(request, capabilities), id)),

    end: (session) => subscribers.drop(session.id),
    async close() {
      isClosed = true;
      subscribers.close();
      inventory.close();
      await (await sdk?.catch(() => undefined))?.close();
    },
  };
}
