/** Legacy sessions whose requests each go to another node. */

import { messageOf, WaybillError } from "../../../../protocol/errors.ts";
import type { McpLogLevel } from "../../../../protocol/mcp/metadata.ts";
import type { Caller } from "../../../auth/callers/caller.ts";
import type { Command } from "../../../io/cluster.ts";
import { broadcast } from "../../../io/cluster.ts";
import type { Subscribers } from "../lists/subscribers.ts";
import type { ResourceSource } from "../lists/uris.ts";
import type { ClusterServices } from "../services.ts";
import type { ClientState } from "./client-state.ts";
import { DAY_MS, recentlyUsed, sharedState } from "./client-state.ts";
import { readHeader, Sessions } from "./session.ts";

const CHANGED: Command<string> = { name: "mcp/session" };
const LIFE_MS = 7 * DAY_MS;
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

/** Stores what a session's id can't hold, and keeps this node's memory and its `Subscribers` in step with it. */
export class SharedSessions extends Sessions {
  readonly #services: ClusterServices;
  readonly #subscribers: Subscribers;
  readonly #states: ClientState<SessionState>;
  readonly #known = recentlyUsed<{ turn: number; readAt: number }>();
  #lapsedAt = 0;

  constructor(services: ClusterServices, subscribers: Subscribers) {
    super();
    this.#services = services;
    this.#subscribers = subscribers;
    this.#states = sharedState(services, "session", LIFE_MS);
    services.cluster.handle(CHANGED, async (id) => {
      if (this.#known.get(id) || subscribers.find(id)) await this.#read(id);
    });
    services.cluster.onBeat(({ hadLapsed }) => {
      if (hadLapsed) this.#lapsedAt = Date.now();
    });
  }

  /** A header that names no session of the caller's is refused later. */
  override async recall(caller: Caller, header: string): Promise<void> {
    const { id } = readHeader(caller, header);
    if (!id) return;
    const readAt = this.#known.get(id)?.readAt ?? 0;
    if (readAt <= Math.max(this.#lapsedAt, Date.now() - TRUST_MS)) await this.#read(id);
  }

  override setLogLevel(id: string, logLevel: McpLogLevel): Promise<void> {
    return this.#change(id, () => ({ logLevel }));
  }

  override end(id: string): Promise<void> {
    return this.#change(id, () => ({ isEnded: true, subscriptions: [] }));
  }

  /** The stream that another node has is ended first, and its subscriptions move here afterwards. */
  override async openStream(id: string, open: () => Response): Promise<Response> {
    await this.#change(id, () => ({ streamAt: this.#services.cluster.node }));
    const response = open();
    await this.#read(id).catch((error: unknown) => {
      this.#subscribers.drop(id);
      throw error;
    });
    return response;
  }

  /** For a subscription that the agent has taken from this node. It moves to the node that has the stream. */
  override async subscribed(id: string, uri: string, source: ResourceSource): Promise<void> {
    const most = this.#services.settings().config.limits.subscriptions;
    await this.#change(id, ({ subscriptions }) => {
      const others = subscriptions.filter((other) => other.uri !== uri);
      if (others.length < most) return { subscriptions: [...others, { uri, source }] };
      throw new WaybillError(
        "LIMIT_REACHED",
        `The session has ${most} subscriptions (limits.subscriptions). End one first.`,
      );
    }).catch((error: unknown) => {
      this.#subscribers.unsubscribe(id, uri);
      throw error;
    });
  }

  override unsubscribed(id: string, uri: string): Promise<void> {
    return this.#change(id, ({ subscriptions }) => ({ subscriptions: subscriptions.filter((one) => one.uri !== uri) }));
  }

  async #read(id: string): Promise<void> {
    // Known from here on, so that a change during the read is not passed over.
    if (!this.#known.get(id)) this.#known.set(id, { turn: 0, readAt: 0 });
    const turn = this.#known.get(id)?.turn ?? 0;
    await this.#follow(id, (await this.#states.get(id)) ?? { ...UNTOUCHED, turn });
  }

  async #change(id: string, change: (state: SessionState) => Partial<SessionState>): Promise<void> {
    const next = await this.#states.update(id, (state = UNTOUCHED) => {
      // The time carries on where the stored state has expired.
      const turn = Math.max(state.turn + 1, Date.now());
      return { ...state, ...change(state), turn };
    });
    await this.#follow(id, next);
    await broadcast(this.#services, CHANGED, id);
  }

  async #follow(id: string, { turn, isEnded, logLevel, streamAt, subscriptions }: SessionState): Promise<void> {
    const { cluster, log } = this.#services;
    const subscribers = this.#subscribers;
    if (turn < (this.#known.get(id)?.turn ?? 0)) return;
    this.#known.set(id, { turn, readAt: Date.now() });
    if (logLevel) void super.setLogLevel(id, logLevel);
    if (isEnded) void super.end(id);

    const listener = subscribers.find(id);
    if (isEnded || streamAt !== cluster.node || !listener?.stream) return subscribers.drop(id);
    const wanted = new Set(subscriptions.map(({ uri }) => uri));
    for (const uri of listener.holds.keys()) if (!wanted.has(uri)) subscribers.unsubscribe(id, uri);
    const hold = ({ uri, source }: SessionState["subscriptions"][number]) =>
      subscribers.subscribe(id, listener.scope, uri, source).catch((error: unknown) => {
        log("warn", `A session's subscription is not in force: ${messageOf(error)}`, { agent: source.agent });
      });
    await Promise.all(subscriptions.map(hold));
  }
}
