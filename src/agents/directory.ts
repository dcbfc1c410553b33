import type { Catalog, Listing } from "../../cards/catalog.ts";
import { shortHash } from "../../protocol/encoding.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { AgentSecrets } from "../boundary/agent-secrets.ts";
import { secretsOfAgent } from "../boundary/configured-secrets.ts";
import type { KindName } from "../config/agents.ts";
import { type AgentConfig, kindOf } from "../config/agents.ts";
import type { Documents } from "../io/documents.ts";
import type { Settings } from "../settings.ts";
import type { TaskObserver } from "../tasks/observer.ts";
import type { TaskRecord } from "../tasks/task.ts";
import type { Agent, AgentSetup, Health, Notice } from "./agent.ts";
import { Drift, type DriftReport } from "./drift/drift.ts";
import { PROFILES, type StoredProfile } from "./drift/stored-profile.ts";
import { AgentEntry } from "./entry.ts";
import { addressOf, isSameAgent, trustIn } from "./identity.ts";
import { poolListing } from "./pool-listing.ts";
import { Retirement, type RetirementOptions } from "./retirement.ts";

export interface AgentDirectoryOptions extends Omit<RetirementOptions, "current"> {
  settings(): Settings;
  documents: Documents;
  /** How other gateways know this one. */
  gatewayId: string;
  whenInUse?(): Promise<void>;
}

/** Makes the agent of an entry. */
export type CreateAgent = (
  entry: Pick<AgentSetup, "name" | "config" | "changed" | "notify"> & { secrets: AgentSecrets },
) => Agent;

export type AgentStatus = Health & { name: string; kind: KindName; skills: number; warnings: string[] };

/** Every agent that the gateway knows, and the catalog that they make. */
export class AgentDirectory implements TaskObserver {
  /** After `open`, it resolves once every agent has been tried, in five seconds at most. */
  ready: Promise<unknown> = Promise.resolve();
  readonly #options: AgentDirectoryOptions;
  readonly #entries = new Map<string, AgentEntry>();
  readonly #listeners = new Set<() => void>();
  readonly #noticeListeners = new Set<(notice: Notice) => void>();
  readonly #poolListings = new Map<string, { members: Listing[]; listing: Listing }>();
  readonly #stored = new Map<string, StoredProfile>();
  readonly #retirement: Retirement;
  /** Every pool that there has been. Its policy still holds for the tasks that came through it. */
  readonly #pools = new Map<string, AgentConfig>();
  #catalog: Catalog | undefined;
  #firstTries: Promise<unknown> | undefined;

  #createAgent: CreateAgent | undefined;

  constructor(options: AgentDirectoryOptions) {
    this.#options = options;
    this.#retirement = new Retirement({ ...options, current: (name) => this.#entries.get(name) });
  }

  /** Starts the agents. Until then the directory is empty, so that the parts which agents use can be made first. */
  async open(createAgent: CreateAgent): Promise<void> {
    await this.#readProfiles();
    this.#options.documents.onChange(PROFILES, () => this.#readProfiles());
    this.#createAgent = createAgent;
    this.update();
    this.ready = Promise.all([...this.#entries.values()].map(({ tried }) => tried));
  }

  /** Follows the settings: keeps the agents that are the same, starts the new, and retires and names the rest. */
  update(): string[] {
    const { settings, documents, log } = this.#options;
    const createAgent = this.#createAgent;
    if (!createAgent) return [];
    const { config, membership } = settings();
    const trustOf = trustIn(config, membership);
    const leaving = [...this.#entries.values()].filter((before) => {
      const after = config.agents.get(before.name);
      return !after || !isSameAgent(before, { config: after, trust: trustOf(before.name) });
    });
    for (const { name, trust } of leaving) {
      // A name that a registrant has given up must not pass its profile on to the next.
      if (trust.isRegistered && !membership.registered.has(name) && this.#stored.delete(name)) {
        documents.delete(PROFILES, name).catch((error: unknown) => log("warn", messageOf(error), { agent: name }));
      }
      this.#entries.delete(name);
    }
    this.#retirement.retire(leaving);
    for (const [name, agent] of config.agents) {
      if (agent.pool) this.#pools.set(name, agent);
      else if (!this.#entries.has(name)) this.#add({ name, config: agent, trust: trustOf(name) }, createAgent);
    }
    this.#poolListings.clear();
    this.#changed();
    return leaving.map(({ name }) => name);
  }

  /** Notes which agent has each task's work. */
  committed(task: TaskRecord): void {
    this.#retirement.committed(task);
  }

  /** Resolves once an agent has first answered, failed, or kept us waiting too long. */
  async tried(name: string): Promise<void> {
    await this.#entries.get(name)?.tried;
  }

  get catalog(): Catalog {
    const names = this.#options.settings().config.agents.keys();
    this.#catalog ??= new Map([...names].map((name) => [name, this.#listingOf(name)]));
    return this.#catalog;
  }

  /** The catalog for a list: it waits for the first try of agents that we have never seen. */
  async fullCatalog(): Promise<Catalog> {
    this.#firstTries ??= Promise.all(
      [...this.#entries.values()].filter(({ listing }) => !listing.profile).map(({ tried }) => tried),
    );
    await this.#firstTries;
    return this.catalog;
  }

  /** An agent's listing. One that has never answered is tried once more, and else reported by name. */
  async listing(name: string, task?: string): Promise<Listing> {
    const isPool = this.#options.settings().config.agents.get(name)?.pool;
    const known = isPool ? this.catalog.get(name) : this.#retirement.find(name, task)?.listing;
    if (known?.profile) return known;
    const attempts = this.members(name).map(async (member) => {
      await this.#entries.get(member)?.refresh();
      if (!this.catalog.get(member)?.profile) throw new Error(`${member} is down.`);
    });
    await Promise.any(attempts).catch(() => {});
    const listing = this.catalog.get(name);
    if (listing?.profile) return listing;
    const distrust = this.#entries.get(name)?.distrust;
    if (distrust) throw distrust;
    const health = this.health(name);
    throw new WaybillError("AGENT_UNREACHABLE", health.state === "down" ? health.problem : `${name} is starting.`);
  }

  config(name: string): AgentConfig {
    const { agents } = this.#options.settings().config;
    const config = agents.get(name) ?? this.#retirement.find(name)?.config ?? this.#pools.get(name);
    if (!config) throw new WaybillError("AGENT_REFUSED", `${name} is no longer configured.`);
    return config;
  }

  /** With a task, it returns the agent that has the task's work, even if that has since been removed or replaced. */
  entry(name: string, task?: string): AgentEntry {
    const entry = this.#retirement.find(name, task);
    if (!entry) throw new WaybillError("AGENT_REFUSED", `${name} is no longer configured.`);
    if (entry.distrust) throw entry.distrust;
    return entry;
  }

  /** The agents that do the work of a name: itself, or a pool's members at any depth. */
  members(name: string): string[] {
    const { agents } = this.#options.settings().config;
    return agents.get(name)?.pool?.flatMap((member) => this.members(member)) ?? [name];
  }

  health(name: string): Health {
    const entry = this.#entries.get(name);
    if (entry) return entry.agent.derivedHealth?.() ?? entry.health;
    const pool = this.#options.settings().config.agents.get(name)?.pool;
    if (!pool) return { state: "down", problem: `${name} is no longer configured.` };
    if (pool.length === 0) return { state: "down", problem: `${name} has no members. Add one at /admin/agents.` };
    // A pool is as well as the best of its members.
    const states = this.members(name).map((member) => this.health(member).state);
    if (states.includes("up")) return { state: "up" };
    return states.includes("starting")
      ? { state: "starting" }
      : { state: "down", problem: `Every member of ${name} is down.` };
  }

  /** Checks an agent's health now, since a task has found it unwell. */
  check(name: string): void {
    const entry = this.#entries.get(name);
    if (entry?.health.state === "up") void entry.refresh();
  }

  statuses(): AgentStatus[] {
    return [...this.catalog.values()].map(({ name, offers, warnings }) => {
      return { name, kind: kindOf(this.config(name)).name, ...this.health(name), skills: offers.length, warnings };
    });
  }

  /** How each agent that has ever answered has changed. */
  async drift(): Promise<DriftReport[]> {
    const reports = await Promise.all([...this.#entries.values()].map(({ drift }) => drift.report()));
    return reports.filter((report) => report !== undefined);
  }

  async accept(name: string, acceptance: Parameters<Drift["accept"]>[0]): Promise<DriftReport | undefined> {
    const entry = this.#entries.get(name);
    if (!entry) throw new WaybillError("INVALID_REQUEST", `${name} is a pool. Accept the drift of its members.`);
    const { documents } = this.#options;
    // The operator may have seen, on another node, a version that this one has yet to see.
    if (documents.isShared && (await entry.drift.report())?.version !== acceptance.version) await entry.refresh();
    await entry.accept(acceptance);
    await documents.announce(PROFILES);
    return entry.drift.report();
  }

  /** Hears when a listing or the settings change, until the returned function is called. */
  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Hears the agents' notifications, until the returned function is called. */
  onNotice(listener: (notice: Notice) => void): () => void {
    this.#noticeListeners.add(listener);
    return () => this.#noticeListeners.delete(listener);
  }

  async close(): Promise<void> {
    const closing = [...this.#entries.values()].map((entry) => entry.close());
    await Promise.allSettled([...closing, this.#retirement.close()]);
  }

  #changed(): void {
    this.#catalog = undefined;
    this.#firstTries = undefined;
    for (const listener of this.#listeners) listener();
  }

  /** Takes up what is stored, such as the changes of a pinned agent that an operator accepted on another node. */
  async #readProfiles(): Promise<void> {
    for (const [name, stored] of await this.#options.documents.all(PROFILES)) {
      this.#stored.set(name, stored);
      this.#entries.get(name)?.adopt(stored);
    }
  }

  #add({ name, config, trust }: Pick<AgentEntry, "name" | "config" | "trust">, createAgent: CreateAgent): void {
    const { settings, documents, gatewayId, whenInUse, log } = this.#options;
    const { boundary } = settings();
    const stored = this.#stored.get(name);
    const address = shortHash(JSON.stringify(addressOf(config)));
    const secrets = new AgentSecrets(trust.isRegistered ? secretsOfAgent(config, boundary.names) : []);
    const notify: AgentSetup["notify"] = ({ method, params }, behalf) => {
      const cleared = boundary.exchange(params, { secrets: secrets.follow(behalf)() }).value;
      const notice = { method: boundary.strip(method).value, params: cleared, agent: name, caller: behalf?.caller };
      for (const listener of this.#noticeListeners) listener(notice);
    };
    // A new address keeps the record: another version of a server is the drift that a pin is for.
    const drift = new Drift({ name, pin: trust.pin, stored, log });
    const save = async (change?: () => Promise<void>) => {
      await documents.update(PROFILES, name, async (latest) => {
        // What was accepted on another node must not be undone.
        if (documents.isShared) drift.defer(latest);
        await change?.();
        const record = drift.record && { ...drift.record, address };
        if (record) this.#stored.set(name, record);
        return record;
      });
    };
    const entry = new AgentEntry({
      name,
      config,
      trust,
      secrets,
      gatewayId,
      drift,
      isKnown: stored?.address === address && !config.cardKey,
      createAgent: (changed) => createAgent({ name, config, changed, notify, secrets }),
      boundary: () => settings().boundary,
      onListing: () => this.#changed(),
      save,
      whenInUse,
      log,
    });
    this.#entries.set(name, entry);
  }

  #listingOf(name: string): Listing {
    const own = this.#entries.get(name)?.listing;
    if (own) return own;
    const config = this.config(name);
    const members = (config.pool ?? []).map((member) => this.#listingOf(member));
    const cached = this.#poolListings.get(name);
    if (cached && members.every((member, index) => member === cached.members[index])) return cached.listing;
    const listing = poolListing(name, config, members);
    this.#poolListings.set(name, { members, listing });
    return listing;
  }
}
