import { shuttingDown } from "../../../protocol/errors.ts";
import { valueAt } from "../../../protocol/json.ts";
import { parseRequest } from "../../../protocol/jsonrpc.ts";
import { whileAdmitted } from "../http/revocation.ts";
import { modernClient } from "./envelope.ts";
import { Inventory } from "./lists/inventory.ts";
import { Scope } from "./lists/scope.ts";
import type { Sdk } from "./lists/sdk.ts";
import { listenStream, type StreamSetup, sessionStream } from "./lists/streams.ts";
import type { Subscribers } from "./lists/subscribers.ts";
import type { McpRequest } from "./services.ts";
import type { ClientSession, Sessions } from "./sessions/session.ts";

/** All of MCP that is neither a call nor a task: negotiation, lists, resources, prompts, and news of their changes. */
export interface Lists {
  post(request: McpRequest, body: unknown, session?: ClientSession): Promise<Response>;
  /** A legacy session's GET stream. */
  listen(request: McpRequest, session: ClientSession): Promise<Response>;
  end(session: ClientSession): void;
  close(): Promise<void>;
}

export function createLists(subscribers: Subscribers, sessions: Sessions): Lists {
  const inventory = new Inventory();
  /** Loaded on demand, so that the agents start meanwhile, and callers of A2A never pay for it. */
  let sdk: Promise<Sdk> | undefined;
  let isClosed = false;

  function setup(request: McpRequest): StreamSetup {
    return { scope: new Scope(request), inventory, subscribers, signal: request.c.req.raw.signal };
  }

  return {
    async post(request, body, session) {
      const { req } = request.c;
      if (session) subscribers.touch(session.id);
      if (valueAt(body, ["method"]) === "subscriptions/listen") {
        const listen = parseRequest(body);
        if (listen.id !== undefined && modernClient(req, listen)) {
          return listenStream(setup(request), listen.id, listen.params);
        }
      }
      if (isClosed) throw shuttingDown();
      sdk ??= import("./lists/sdk.ts").then(({ createSdk }) => createSdk({ inventory, subscribers, sessions }));
      return whileAdmitted(request, await (await sdk).post(request, body, session));
    },
    listen: (request, { id }) => sessions.openStream(id, () => sessionStream(setup(request), id)),

    end: (session) => subscribers.drop(session.id),
    async close() {
      isClosed = true;
      subscribers.close();
      inventory.close();
      await (await sdk?.catch(() => undefined))?.close();
    },
  };
}
