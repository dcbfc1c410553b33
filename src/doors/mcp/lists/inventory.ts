import { messageOf, WaybillError } from "../../../../protocol/errors.ts";
import { isObject, type JsonObject } from "../../../../protocol/json.ts";
import { timeLimit, timerDelay, withTimeout } from "../../../../protocol/timers.ts";
import type { Feature, Scope } from "./scope.ts";

/** A gathered list waits this long for an agent. The agent's answer still counts for the next list. */
const WAIT_MS = 2000;
const FETCH_TIMEOUT_MS = 60_000;
const RECENT_MS = 30_000;
const MOST_PAGES = 1000;

/** One of MCP's lists: its method, the result's field that holds it, and the field that names an entry. */
export interface ListKind {
  method: string;
  feature: Feature;
  field: string;
  key: string;
}

export const PROMPTS: ListKind = { method: "prompts/list", feature: "prompts", field: "prompts", key: "name" };
export const RESOURCES: ListKind = { method: "resources/list", feature: "resources", field: "resources", key: "uri" };
export const TEMPLATES: ListKind = {
  method: "resources/templates/list",
  feature: "resources",
  field: "resourceTemplates",
  key: "uriTemplate",
};

/** One agent's whole list, by each entry's name or URI. */
export interface AgentList {
  agent: string;
  entries: ReadonlyMap<string, JsonObject>;
}

export type Freshness = "fresh" | "recent";

interface Copy {
  entries: AgentList["entries"];
  askedAt: number;
  /** While a fetch is under way: resolves when it ends or has taken too long. */
  waited?: Promise<void>;
  expiry?: ReturnType<typeof setTimeout>;
}

/**
 * The lists that agents last gave each caller. They tell whose a URI is without showing it to anyone,
 * and stand in for an agent that is slow or down, so that its URIs never pass to another.
 */
export class Inventory {
  readonly #copies = new Map<string, Copy>();
  readonly #closing = new AbortController();

  gather(scope: Scope, kind: ListKind, freshness: Freshness): Promise<AgentList[]> {
    return Promise.all(
      scope.providers(kind.feature).map(async (agent) => {
        const copy = this.#copyFor(scope, agent, kind);
        // A fetch that is under way may have begun before the change that the client was told of.
        if (freshness === "fresh") await copy.waited;
        if (freshness === "fresh" || Date.now() - copy.askedAt > RECENT_MS) {
          copy.waited ??= this.#refresh(copy, scope, agent, kind);
        }
        await copy.waited;
        return { agent, entries: copy.entries };
      }),
    );
  }

  close(): void {
    this.#closing.abort(new WaybillError("SHUTTING_DOWN", "The gateway is shutting down."));
    for (const { expiry } of this.#copies.values()) clearTimeout(expiry);
    this.#copies.clear();
  }

  #copyFor({ caller, services }: Scope, agent: string, { method }: ListKind): Copy {
    this.#closing.signal.throwIfAborted();
    const key = JSON.stringify([caller.name, agent, method]);
    const copy: Copy = this.#copies.get(key) ?? { entries: new Map(), askedAt: 0 };
    this.#copies.set(key, copy);
    clearTimeout(copy.expiry);
    copy.expiry = setTimeout(() => this.#copies.delete(key), timerDelay(services.settings().config.limits.sessionIdle));
    return copy;
  }

  #refresh(copy: Copy, scope: Scope, agent: string, kind: ListKind): Promise<void> {
    copy.askedAt = Date.now();
    const signal = timeLimit(FETCH_TIMEOUT_MS, this.#closing.signal);
    const fetching = fetchList(scope, agent, kind, signal)
      .then((entries) => {
        copy.entries = entries;
      })
      .catch((error) => scope.services.log("debug", `${kind.method} failed: ${messageOf(error)}`, { agent }))
      .finally(() => (copy.waited = undefined));
    return withTimeout(fetching, WAIT_MS, () => {});
  }
}

/** Every page of an agent's list, less the entries that would make a client refuse the whole of ours. */
async function fetchList(scope: Scope, agent: string, { method, field, key }: ListKind, signal: AbortSignal) {
  const entries = new Map<string, JsonObject>();
  const { replyBytes } = scope.services.settings().config.limits;
  let size = 0;
  let cursor: unknown;
  for (let pages = 0; pages < MOST_PAGES && size <= replyBytes; pages++) {
    const page = await scope.ask(agent, method, { cursor }, signal);
    const listed = page[field];
    for (const entry of Array.isArray(listed) ? listed.filter(isObject) : []) {
      const id = entry[key];
      if (typeof id === "string") entries.set(id, typeof entry.name === "string" ? entry : { ...entry, name: id });
    }
    if (!page.nextCursor || page.nextCursor === cursor) return entries;
    cursor = page.nextCursor;
    size += JSON.stringify(page).length;
  }
  throw new WaybillError("REPLY_TOO_LARGE", `The list of ${agent} is over ${MOST_PAGES} pages or limits.replyBytes.`);
}
