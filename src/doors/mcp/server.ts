import { shuttingDown } from "../../../protocol/errors.ts";
import { valueAt } from "../../../protocol/json.ts";
import { parseRequest } from "../../../protocol/jsonrpc.ts";
import type { Visit } from "../http/request-context.ts";
import { whileAdmitted } from "../http/revocation.ts";
import { modernClient } from "./envelope.ts";
import { Inventory } from "./lists/inventory.ts";
import { Scope } from "./lists/scope.ts";
import type { Sdk } from "./lists/sdk.ts";
import { type Hearing, listenStream, sessionStream } from "./lists/streams.ts";
import type { Audience } from "./lists/subscribers.ts";
import type { ClientSession } from "./sessions/session.ts";
import type { SharedSessions } from "./sessions/shared-sessions.ts";

/** All of MCP that is neither a call nor a task: negotiation, lists, resources, prompts, and news of their changes. */
export interface Lists {
  post(visit: Visit, body: unknown, session?: ClientSession): Promise<Response>;
  /** A legacy session's GET stream. */
  listen(visit: Visit, session: ClientSession): Promise<Response>;
  end(session: ClientSession): void;
  close(): Promise<void>;
}

export function createLists(audience: Audience, shared: () => SharedSessions | undefined): Lists {
  const inventory = new Inventory();
  /** Loaded on demand, so that the agents start meanwhile, and callers of A2A never pay for it. */
  let sdk: Promise<Sdk> | undefined;
  let isClosed = false;

  function hearing(visit: Visit): Hearing {
    return { scope: new Scope(visit), inventory, audience, signal: visit.c.req.raw.signal };
  }

  return {
    async post(visit, body, session) {
      const { req } = visit.c;
      if (session) audience.touch(session.id);
      if (valueAt(body, ["method"]) === "subscriptions/listen") {
        const listen = parseRequest(body);
        if (listen.id !== undefined && modernClient(req, listen)) {
          return listenStream(hearing(visit), listen.id, listen.params);
        }
      }
      if (isClosed) throw shuttingDown();
      sdk ??= import("./lists/sdk.ts").then(({ createSdk }) => createSdk({ inventory, audience, shared }));
      return whileAdmitted(visit, await (await sdk).post(visit, body, session));
    },
    async listen(visit, { id }) {
      await shared()?.takeStream(id);
      const response = sessionStream(hearing(visit), id);
      await shared()
        ?.read(id)
        .catch((error: unknown) => {
          audience.drop(id);
          throw error;
        });
      return response;
    },
    end: (session) => audience.drop(session.id),
    async close() {
      isClosed = true;
      audience.close();
      inventory.close();
      await (await sdk?.catch(() => undefined))?.close();
    },
  };
}
