import type { Signer } from "../../../cards/signature.ts";
import { SEAL_TYPE, type SealClaims } from "../../../protocol/audit/format.ts";
import { isoTime } from "../../../protocol/encoding.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { withTimeout } from "../../../protocol/timers.ts";
import { AlarmLoop, type CreateAlarm } from "../../io/alarm.ts";
import type { AuditEvent } from "../../io/audit.ts";
import { broadcast, type Cluster, type Command } from "../../io/cluster.ts";
import type { Log } from "../../io/log.ts";
import type { Settings } from "../../settings.ts";
import type { AppliedEvent, TaskObserver } from "../../tasks/observer.ts";
import type { LogEntry } from "../../tasks/store.ts";
import { Chain, type ChainedEvent, MAX_SEGMENT, signed } from "./chain.ts";
import { pageOf, stretchesOf, type Unread } from "./pages.ts";
import { GATEWAY_ACTOR, Recorder } from "./recorder.ts";
import { type AuditSearch, search } from "./search.ts";
import type { AuditStore } from "./store.ts";
import { entriesOf, mayHaveEvents } from "./task-events.ts";
import { type SPANS, type TrafficSeries, trafficIn } from "./traffic.ts";
import type { UsageTotal } from "./usage.ts";
import { type UsageQuery, usageIn } from "./usage-query.ts";

/** On Workers, an alarm follows each write within this time anyway. */
const SEAL_AFTER_MS = 10_000;
/** Segments that expire one after another share a wake-up. */
const MAX_PRUNE_PAUSE_MS = 60_000;
/** A store that hangs must not hold up a shutdown. What is stored is sealed at the next start. */
const CLOSE_MS = 2000;

/** Has a node store the events that it has in memory. */
const FLUSH: Command<null> = { name: "audit/flush" };

export interface AuditLogOptions {
  settings(): Settings;
  store: { audit: AuditStore; auditChains(): AuditStore[] };
  cluster: Cluster | undefined;
  keyring: { signer: Signer };
  gatewayId: string;
  platform: { createAlarm: CreateAlarm };
  log: Log;
}

export interface AuditPage {
  events: ChainedEvent[];
  unread: Unread[];
  /** Only on the first page. */
  seal?: string;
}

/** The audit log and the usage. Events wait as plain rows, and are chained, signed and summed off every call's way. */
export class AuditLog implements TaskObserver {
  readonly #options: AuditLogOptions;
  readonly #recorder: Recorder;
  readonly #chains: Chain[];
  readonly #loop: AlarmLoop;
  /** About how many events this process has added since it last sealed. The process before may have left some. */
  #unsealed = 1;
  /** When the oldest segment ended, and when that was last looked up. */
  #oldest = -Infinity;
  #prunedAt = -Infinity;
  #problem: string | undefined;

  constructor(options: AuditLogOptions) {
    const { settings, store, cluster, keyring, gatewayId, platform } = options;
    const { createAlarm } = platform;
    this.#options = options;
    this.#recorder = new Recorder({ settings, store: store.audit, onEvent: () => this.#added() });
    this.#chains = store.auditChains().map((store, number) => new Chain({ number, store, keyring, gatewayId }));
    const onError = (error: unknown) => this.#warn(error);
    this.#loop = new AlarmLoop({ createAlarm, run: () => this.#runDue(), onError, retryMs: SEAL_AFTER_MS });
    cluster?.handle(FLUSH, () => this.flush());
    cluster?.onBeat(({ gone }) => {
      if (gone.length === 0) return;
      // That node may have left rows to seal, and segments to delete.
      this.#oldest = -Infinity;
      this.#added();
    });
  }

  entries(change: AppliedEvent): LogEntry[] {
    return entriesOf(change, this.#options.settings().config);
  }

  committed(_task: unknown, changes: readonly AppliedEvent[]): void {
    for (const change of changes) if (mayHaveEvents(change)) this.#added();
  }

  /** Does what `Audit` says. `secrets` are stripped from the event, beside those that the boundary knows. */
  record(event: AuditEvent, secrets?: readonly string[]): void {
    this.#recorder.record(event, secrets);
  }

  /** Resolves once what was recorded is durable, or the store has failed. It is then kept for another try. */
  stored(): Promise<void> {
    return this.#recorder.stored().catch((error: unknown) => this.#warn(error));
  }

  /** Records how a reload ends, and passes its failure on. */
  async recordReload(reloading: Promise<void>): Promise<void> {
    const event = { actor: GATEWAY_ACTOR, action: "reload", target: "configuration", outcome: "refused" };
    try {
      await reloading;
      event.outcome = "ok";
    } finally {
      this.record(event);
      // It may have shortened `limits.auditRetention`.
      this.#loop.wakeAt(this.#pruneAt);
    }
  }

  /** Stores all that is only in memory, for a reader in another process. */
  flush(): Promise<void> {
    return this.#recorder.flush();
  }

  /** The first page of the events from a time on, with a seal that says which there are. */
  async open({ since, size, issuer }: { since: number | undefined; size: number; issuer: string }): Promise<AuditPage> {
    const { keyring, gatewayId: gateway } = this.#options;
    await this.#settle();
    const chains = await stretchesOf(this.#chains, since ?? 0);
    const [iat, from] = [Math.floor(Date.now() / 1000), since === undefined ? undefined : isoTime(since)];
    const claims: SealClaims = { v: 1, gateway, iss: issuer, iat, since: from, chains };
    return { ...(await this.page(chains, size)), seal: await signed(claims, SEAL_TYPE, keyring.signer) };
  }

  page(unread: Unread[], size: number): Promise<AuditPage> {
    return pageOf(this.#chains, unread, size);
  }

  async search(query: AuditSearch): ReturnType<typeof search> {
    await this.#settle();
    return search(this.#chains, query);
  }

  async usage(query: UsageQuery): Promise<UsageTotal[]> {
    await this.#settle();
    return usageIn(this.#stores, query);
  }

  async traffic(span: keyof typeof SPANS): Promise<TrafficSeries> {
    await this.#settle();
    return trafficIn(this.#stores, span);
  }

  /** Seals what an earlier process has left. It never rejects. */
  start(): Promise<void> {
    return this.#loop.runNow();
  }

  async close(): Promise<void> {
    const last = async () => {
      await Promise.all([this.#recorder.close(), this.#loop.close()]);
      if (this.#unsealed > 0) await this.#sealOwn();
    };
    await withTimeout(
      last().catch((error: unknown) => this.#warn(error)),
      CLOSE_MS,
      () => {},
    );
  }

  #added(): void {
    this.#unsealed++;
    this.#loop.wakeAt(Date.now() + (this.#unsealed >= MAX_SEGMENT && !this.#problem ? 0 : SEAL_AFTER_MS));
  }

  /** Chains every event whose request has been answered, whichever process has it. */
  async #settle(): Promise<void> {
    const { cluster, log } = this.#options;
    await Promise.all([this.flush(), cluster && broadcast({ cluster, log }, FLUSH, null)]);
    await Promise.all(this.#chains.map((chain) => chain.seal()));
  }

  async #sealOwn(): Promise<void> {
    await this.#chains.find(({ store }) => store === this.#options.store.audit)?.seal();
  }

  async #runDue(): Promise<void> {
    // This comes first, since on a full disk it makes room for the rest.
    if (Date.now() >= this.#pruneAt) await this.#prune(Date.now());
    const count = this.#unsealed;
    if (count > 0) {
      this.#unsealed = 0;
      try {
        await this.#recorder.stored();
        await this.#sealOwn();
        if (this.#oldest === Infinity) await this.#prune(Date.now());
      } catch (error) {
        this.#unsealed += count;
        throw error;
      }
    }
    this.#problem = undefined;
    this.#loop.wakeAt(this.#pruneAt);
  }

  get #stores(): AuditStore[] {
    return this.#chains.map(({ store }) => store);
  }

  get #pruneAt(): number {
    const { auditRetention } = this.#options.settings().config.limits;
    return Math.max(this.#oldest + auditRetention, this.#prunedAt + Math.min(MAX_PRUNE_PAUSE_MS, auditRetention / 10));
  }

  async #prune(now: number): Promise<void> {
    const { settings, store } = this.#options;
    const cutoff = now - settings().config.limits.auditRetention;
    this.#oldest = (await store.audit.prune(cutoff)) ?? Infinity;
    this.#prunedAt = this.#oldest <= cutoff ? -Infinity : now;
  }

  /** A store that stays down is logged once. */
  #warn(error: unknown): void {
    const problem = messageOf(error);
    if (problem !== this.#problem) this.#options.log("warn", `The audit log is delayed: ${problem}`);
    this.#problem = problem;
  }
}
