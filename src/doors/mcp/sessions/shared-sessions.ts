/** Legacy sessions whose requests each go to another node. */
import { messageOf, WaybillError } from "../../../../protocol/errors.ts";
import type { McpLogLevel } from "../../../../protocol/mcp/metadata.ts";
import type { Core } from "../../../core.ts";
import type { Command } from "../../../io/cluster.ts";
import { Notes } from "../../../io/expiring.ts";
import type { Commons } from "../../../io/sync.ts";
import type { Subscribers } from "../lists/subscribers.ts";
import type { ResourceSource } from "../lists/uris.ts";
import { Recent } from "./recent.ts";
import type { Sessions } from "./session.ts";

const CHANGED: Command<string> = { name: "mcp/session" };
const LIFE_MS = 7 * 86_400_000;
/** How long a node trusts what it has read of a session, in case it has missed a command. */
const TRUST_MS = 60_000;

interface SessionState {
  /** Rises with each change, so that a slow read undoes no later one. */
  turn: number;
  isEnded?: boolean;
  logLevel?: McpLogLevel;
  /** The node that opened the latest GET stream. It holds the subscriptions at the agents. */
  streamAt?: string;
  subscriptions: { uri: string; source: ResourceSource }[];
}

const UNTOUCHED: SessionState = { turn: 0, subscriptions: [] };

export interface SharedSessionsOptions {
  core: Core;
  commons: Commons;
  sessions: Sessions;
  subscribers: Subscribers;
}

/** Stores what a session's id can't hold, and keeps this node's `Sessions` and `Audience` in step with it. */
export class SharedSessions {
  readonly #options: SharedSessionsOptions;
  readonly #notes: Notes<SessionState>;
  readonly #known = new Recent<{ turn: number; readAt: number }>();
  #lapsedAt = 0;

  constructor(options: SharedSessionsOptions) {
    const { core, commons, subscribers } = options;
    this.#options = options;
    this.#notes = new Notes({ store: core.store, vault: core.keyring.vault, kind: "session", life: LIFE_MS });
    commons.cluster.handle(CHANGED, async (id) => {
      if (this.#known.get(id) || subscribers.find(id)) await this.read(id);
    });
    commons.cluster.onBeat(({ hadLapsed }) => {
      if (hadLapsed) this.#lapsedAt = Date.now();
    });
  }

  /** Reads a session, unless this node is up to date on it. */
  async recall(id: string): Promise<void> {
    const readAt = this.#known.get(id)?.readAt ?? 0;
    if (readAt <= Math.max(this.#lapsedAt, Date.now() - TRUST_MS)) await this.read(id);
  }

  async read(id: string): Promise<void> {
    // Known from here on, so that a change during the read is not passed over.
    if (!this.#known.get(id)) this.#known.set(id, { turn: 0, readAt: 0 });
    const turn = this.#known.get(id)?.turn ?? 0;
    await this.#follow(id, (await this.#notes.get(id)) ?? { ...UNTOUCHED, turn });
  }

  setLogLevel(id: string, logLevel: McpLogLevel): Promise<void> {
    return this.#change(id, () => ({ logLevel }));
  }

  end(id: string): Promise<void> {
    return this.#change(id, () => ({ isEnded: true, subscriptions: [] }));
  }

  /** Ends the stream that another node has. Call `read` once ours is open. */
  takeStream(id: string): Promise<void> {
    return this.#change(id, () => ({ streamAt: this.#options.commons.cluster.node }));
  }

  /** For a subscription that the agent has taken from this node. It moves to the node that has the stream. */
  async subscribe(id: string, uri: string, source: ResourceSource): Promise<void> {
    const { core, subscribers } = this.#options;
    const most = core.settings().config.limits.subscriptions;
    await this.#change(id, ({ subscriptions }) => {
      const others = subscriptions.filter((other) => other.uri !== uri);
      if (others.length < most) return { subscriptions: [...others, { uri, source }] };
      throw new WaybillError(
        "LIMIT_REACHED",
        `The session has ${most} subscriptions (limits.subscriptions). End one first.`,
      );
    }).catch((error: unknown) => {
      subscribers.unsubscribe(id, uri);
      throw error;
    });
  }

  unsubscribe(id: string, uri: string): Promise<void> {
    return this.#change(id, ({ subscriptions }) => ({ subscriptions: subscriptions.filter((one) => one.uri !== uri) }));
  }

  async #change(id: string, change: (state: SessionState) => Partial<SessionState>): Promise<void> {
    const next = await this.#notes.update(id, (state = UNTOUCHED) => {
      // The time carries on where a note has expired.
      const turn = Math.max(state.turn + 1, Date.now());
      return { ...state, ...change(state), turn };
    });
    await this.#follow(id, next);
    await this.#options.commons.announce(CHANGED, id);
  }

  async #follow(id: string, { turn, isEnded, logLevel, streamAt, subscriptions }: SessionState): Promise<void> {
    const { core, commons, sessions, subscribers } = this.#options;
    if (turn < (this.#known.get(id)?.turn ?? 0)) return;
    this.#known.set(id, { turn, readAt: Date.now() });
    if (logLevel) sessions.setLogLevel(id, logLevel);
    if (isEnded) sessions.end(id);

    const listener = subscribers.find(id);
    if (isEnded || streamAt !== commons.cluster.node || !listener?.stream) return subscribers.drop(id);
    const wanted = new Set(subscriptions.map(({ uri }) => uri));
    for (const uri of listener.holds.keys()) if (!wanted.has(uri)) subscribers.unsubscribe(id, uri);
    const hold = ({ uri, source }: SessionState["subscriptions"][number]) =>
      subscribers.subscribe(id, listener.scope, uri, source).catch((error: unknown) => {
        core.log("warn", `A session's subscription is not in force: ${messageOf(error)}`, { agent: source.agent });
      });
    await Promise.all(subscriptions.map(hold));
  }
}
