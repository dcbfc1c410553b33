import { messageOf, WaybillError } from "../../../protocol/errors.ts";
import { backoff, jitter, sleepUnlessAborted, unlessAborted, withTimeout } from "../../../protocol/timers.ts";
import type { Health } from "../../agents/agent.ts";
import type { BrokerSetting } from "../../config/kinds/broker.ts";
import type { Log } from "../../io/log.ts";
import type { Vault } from "../../io/vault.ts";
import type { Broker, OpenBroker } from "./broker.ts";
import type { InboxOutbox } from "./store.ts";

/** This many of the largest handles fit into the megabyte that Kafka takes at once. */
const PAGE = 15;
const AUDIT_MS = 1000;
const TURN_MS = 6000;
const TIMEOUT_MS = 10_000;
const RETRY_MS = { least: 250, most: 5000 };
/** A stream keeps this many messages plus two for each open item, so that republished handles always fit. */
const MIN_KEPT = 1000;

export interface BrokerRelayOptions {
  agent: string;
  setting: BrokerSetting;
  openBroker: OpenBroker;
  outbox: InboxOutbox;
  vault: Pick<Vault, "unlock">;
  log: Log;
}

/** Publishes each waiting item's handle to a broker. Gateways that share a store take turns, so only one publishes. */
export class BrokerRelay {
  readonly #options: BrokerRelayOptions;
  readonly #id = crypto.randomUUID();
  readonly #topic: string;
  /** Names the stream or topic, without credentials. */
  readonly #address: string;
  readonly #closing = new AbortController();
  readonly #running: Promise<void>;
  #broker: Broker | undefined;
  #problem: string | undefined;
  #failures = 0;
  #health: Health | undefined = { state: "starting" };

  constructor(options: BrokerRelayOptions) {
    const { kind, servers, database, prefix } = options.setting;
    this.#options = options;
    this.#topic = prefix + options.agent;
    const hosts = servers.map(({ host, port }) => `${host}:${port}`);
    this.#address = `${kind}://${hosts}/${database ? `${database}/` : ""}${this.#topic}`;
    this.#running = this.#run();
  }

  /** Undefined while the broker is in order. */
  get health(): Health | undefined {
    return this.#health;
  }

  close(): Promise<void> {
    this.#closing.abort();
    return this.#running;
  }

  async #run(): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      try {
        const hasTurn = await this.#options.outbox.acquireLock(this.#id, TURN_MS);
        await (hasTurn ? this.#serve() : this.#standBy());
      } catch (error) {
        if (signal.aborted) break;
        this.#fail(error);
        // Another gateway may reach what this one can't.
        await this.#disconnect();
        await sleepUnlessAborted(jitter(backoff(this.#failures++, RETRY_MS)), signal);
      }
    }
    await this.#disconnect();
  }

  /** Has what the broker lacks published again, and publishes until the next audit is due. */
  async #serve(): Promise<void> {
    const { outbox, agent, log } = this.#options;
    const broker = await this.#connect();
    const ranges = await this.#withTimeout(broker.ranges());
    // After a failure an answer proves too little, since the broker may refuse only to write.
    if (this.#problem === undefined) this.#health = undefined;
    if (await outbox.reconcile(this.#id, ranges.map(this.#qualify))) {
      log("info", `${this.#address} lacks handles that still wait. They are published again.`, { agent });
    }
    for (const next = Date.now() + AUDIT_MS; !this.#closing.signal.aborted && Date.now() < next; ) {
      if (!(await this.#publish(broker, next - Date.now()))) return;
      this.#recover();
    }
  }

  /** A gateway that lacks the turn asks the broker too, since each answers for the inbox's health. */
  async #standBy(): Promise<void> {
    await this.#withTimeout((await this.#connect()).ranges());
    this.#recover();
    await sleepUnlessAborted(AUDIT_MS, this.#closing.signal);
  }

  async #connect(): Promise<Broker> {
    this.#broker ??= await this.#options.openBroker(this.#options.setting, this.#topic);
    return this.#broker;
  }

  /** Publishes one page, as soon as there is one. Returns false if the turn was lost. */
  async #publish(broker: Broker, wait: number): Promise<boolean> {
    const { outbox, vault } = this.#options;
    const { items, size } = await outbox.unpublished(PAGE, { wait, signal: this.#closing.signal });
    if (items.length === 0) return true;
    const messages = await Promise.all(
      items.map(async ({ id: jti, skill, delivery, payload }) => {
        return { jti, skill, delivery, handle: (await vault.unlock(payload)).handle };
      }),
    );
    const places = await this.#withTimeout(broker.append(messages, MIN_KEPT + 2 * size));
    const receipts = items.flatMap(({ id, change }, index) => {
      const place = places[index];
      return place ? { id, change, ...this.#qualify(place) } : [];
    });
    return outbox.record(this.#id, receipts);
  }

  /** Prefixes a partition with its broker's address, since a position means nothing at another broker. */
  readonly #qualify = <T extends { partition: string }>(place: T): T => ({
    ...place,
    partition: `${this.#address}#${place.partition}`,
  });

  #withTimeout<T>(request: Promise<T>): Promise<T> {
    return withTimeout(unlessAborted(request, this.#closing.signal), TIMEOUT_MS, () => {
      throw new Error("It gives no answer.");
    });
  }

  /** Gives up the connection and the turn. */
  async #disconnect(): Promise<void> {
    this.#broker?.close().catch(() => {});
    this.#broker = undefined;
    // If the store is unavailable, the turn expires by itself.
    await this.#options.outbox.releaseLock(this.#id).catch(() => {});
  }

  #fail(error: unknown): void {
    const { agent, setting, log } = this.#options;
    // The boundary doesn't strip a password that is too short to tell from a word.
    const cause = setting.password ? messageOf(error).replaceAll(setting.password, "…") : messageOf(error);
    const problem = `Handles wait in the store, since they can't be published to ${this.#address}: ${cause}`;
    // Our own errors come from the store, and say nothing of the broker.
    if (!(error instanceof WaybillError)) this.#health = { state: "degraded", problem };
    if (problem !== this.#problem) log("warn", problem, { agent });
    this.#problem = problem;
  }

  #recover(): void {
    const { agent, log } = this.#options;
    if (this.#problem !== undefined) log("info", `Handles are published to ${this.#address} again.`, { agent });
    this.#problem = undefined;
    this.#health = undefined;
    this.#failures = 0;
  }
}
