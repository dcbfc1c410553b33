import type { Catalog, Listing } from "../../cards/catalog.ts";
import { shortHash } from "../../protocol/encoding.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { atOnce } from "../../protocol/slices.ts";
import { AgentSecrets } from "../boundary/agent-secrets.ts";
import { secretsOfAgent } from "../boundary/configured-secrets.ts";
import { type AgentConfig, type KindName, kindOf } from "../config/agents.ts";
import type { Documents } from "../io/documents.ts";
import { Listeners } from "../io/in-flight.ts";
import type { Settings } from "../settings.ts";
import type { TaskObserver } from "../tasks/observer.ts";
import type { TaskRecord } from "../tasks/task.ts";
import type { Agent, AgentSetup, Health, Notice } from "./agent.ts";
import { Drift, type DriftReport, PROFILES, type StoredProfile } from "./drift/drift.ts";
import { AgentEntry } from "./entry.ts";
import { addressOf, isSameAgent, trustLookup } from "./identity.ts";
import { PersonalCatalog, TOOLS_CHANGED } from "./personal/catalog.ts";
import { poolListing } from "./pool-listing.ts";
import { Retirement, type RetirementOptions } from "./retirement.ts";
import { sharedRecord } from "./shared-catalog.ts";

export interface AgentDirectoryOptions extends Omit<RetirementOptions, "current"> {
  settings(): Settings;
  documents: Documents;
  /** The id by which other gateways know this one. */
  gatewayId: string;
  /** The only principal that may call now, if there is but one. */
  solePrincipal(): string | undefined;
  whenInUse?(): Promise<void>;
}

/** Creates the adapter for an entry. */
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
  readonly #listeners = new Listeners();
  readonly #noticeListeners = new Set<(notice: Notice) => void>();
  readonly #poolListings = new Map<string, { members: Listing[]; listing: Listing }>();
  readonly #stored = new Map<string, StoredProfile>();
  readonly #retirement: Retirement;
  readonly personal: PersonalCatalog;
  /** Includes removed pools, whose policies still apply to the tasks that came through them. */
  readonly #pools = new Map<string, AgentConfig>();
  #catalog: Catalog | undefined;
  #sole: string | undefined;
  #firstTries: Promise<unknown> | undefined;
  #createAgent: CreateAgent | undefined;

  constructor(options: AgentDirectoryOptions) {
    this.#options = options;
    this.#retirement = new Retirement({ ...options, current: (name) => this.#entries.get(name) });
    this.personal = new PersonalCatalog({
      entries: this.#entries,
      boundary: () => options.settings().boundary,
      poolOf: (name) => {
        const config = options.settings().config.agents.get(name);
        return config?.pool && { config, members: this.members(name) };
      },
      notify: (notice) => this.#notify(notice),
    });
  }

  /** Starts the agents. Until then the directory is empty, so that the parts which agents use can be made first. */
  async open(createAgent: CreateAgent): Promise<void> {
    await this.#readProfiles();
    this.#options.documents.onChange(PROFILES, () => this.#readProfiles());
    this.#createAgent = createAgent;
    this.update();
    this.ready = Promise.all([...this.#entries.values()].map(({ tried }) => tried));
  }

  /** Applies the settings: keeps unchanged agents, starts new ones, and retires the rest. Returns the retired names. */
  update(): string[] {
    const { settings, documents, log } = this.#options;
    const createAgent = this.#createAgent;
    if (!createAgent) return [];
    const { config, membership } = settings();
    const trustOf = trustLookup(config, membership);
    const leaving = [...this.#entries.values()].filter((before) => {
      const after = config.agents.get(before.name);
      return !after || !isSameAgent(before, { config: after, trust: trustOf(before.name) });
    });
    for (const { name, trust } of leaving) {
      // Delete the profile of an unregistered agent, so that the next one with its name doesn't inherit it.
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
    // The list of a lone caller's child shows what that caller has done to it, which a second caller must not see.
    const sole = this.#options.solePrincipal();
    if (this.#sole !== sole)
      for (const entry of this.#entries.values()) if (entry.kind.isChildProcess) void entry.refresh();
    this.#sole = sole;
    this.#poolListings.clear();
    this.#changed();
    return leaving.map(({ name }) => name);
  }

  /** Records which agent has each task's work. */
  committed(task: TaskRecord): void {
    this.#retirement.committed(task);
  }

  /** Resolves once an agent's first `describe` has answered, failed or timed out. */
  async tried(name: string): Promise<void> {
    await this.#entries.get(name)?.tried;
  }

  /** Resolves once an agent's listing includes what it offers only to legacy MCP clients. */
  async survey(name: string): Promise<void> {
    await Promise.all(this.members(name).map((member) => this.#entries.get(member)?.survey()));
  }

  get catalog(): Catalog {
    const names = this.#options.settings().config.agents.keys();
    this.#catalog ??= new Map([...names].map((name) => [name, this.#listingOf(name)]));
    return this.#catalog;
  }

  /** Returns the catalog once every agent without a known profile has been tried. */
  async fullCatalog(): Promise<Catalog> {
    this.#firstTries ??= Promise.all(
      [...this.#entries.values()].filter(({ listing }) => !listing.profile).map(({ tried }) => tried),
    );
    await this.#firstTries;
    return this.catalog;
  }

  /** Returns an agent's listing. An agent that has never answered is tried again; if that fails, this throws. */
  async listing(name: string, task?: string): Promise<Listing> {
    const isPool = this.#options.settings().config.agents.get(name)?.pool;
    const known = isPool ? this.catalog.get(name) : this.#retirement.find(name, task)?.listing;
    if (known?.profile) return known;
    const attempts = this.members(name).map(async (member) => {
      await this.#entries.get(member)?.awaitFirstAnswer();
      if (!this.catalog.get(member)?.profile) throw new Error(`${member} is down.`);
    });
    await Promise.any(attempts).catch(() => {});
    const listing = this.catalog.get(name);
    if (listing?.profile) return listing;
    const signatureError = this.#entries.get(name)?.signatureError;
    if (signatureError) throw signatureError;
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
    if (entry.signatureError) throw entry.signatureError;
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
    // A pool is as healthy as its healthiest member.
    const states = this.members(name).map((member) => this.health(member).state);
    if (states.includes("up")) return { state: "up" };
    if (states.includes("degraded"))
      return { state: "degraded", problem: `Every member of ${name} is degraded or down.` };
    return states.includes("starting")
      ? { state: "starting" }
      : { state: "down", problem: `Every member of ${name} is down.` };
  }

  /** Checks an agent's health now, after a task has failed there. */
  check(name: string): void {
    const entry = this.#entries.get(name);
    if (entry?.health.state === "up") void entry.refresh();
  }

  /** Has an agent describe itself anew, after any request for that which is under way. */
  relist(name: string): void {
    const entry = this.#entries.get(name);
    void entry?.refresh().then(() => entry.refresh());
  }

  /** Asks every agent to describe itself now. */
  async refresh(): Promise<void> {
    await Promise.all([...this.#entries.values()].map((entry) => entry.refresh()));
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

  /** Calls the listener when a listing or the settings change. Returns a function that unsubscribes. */
  onChange(listener: () => void): () => void {
    return this.#listeners.add(listener);
  }

  /** Calls the listener with each notification from an agent. Returns a function that unsubscribes. */
  onNotice(listener: (notice: Notice) => void): () => void {
    this.#noticeListeners.add(listener);
    return () => this.#noticeListeners.delete(listener);
  }

  async close(): Promise<void> {
    const closing = [...this.#entries.values()].map((entry) => entry.close());
    await Promise.allSettled([...closing, this.#retirement.close()]);
  }

  #notify(notice: Notice): void {
    for (const listener of this.#noticeListeners) listener(notice);
  }

  #changed(): void {
    this.#catalog = undefined;
    this.#firstTries = undefined;
    this.#listeners.notify();
  }

  /** Loads the stored profiles, which may include changes that an operator accepted on another node. */
  async #readProfiles(): Promise<void> {
    for (const [name, read] of await this.#options.documents.all(PROFILES)) {
      const stored = sharedRecord(read);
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
      const cleared = atOnce(boundary.exchange(params, { secrets: secrets.follow(behalf)() })).value;
      const notice = { method: boundary.strip(method).value, params: cleared, agent: name, caller: behalf?.caller };
      if (behalf && method === TOOLS_CHANGED) this.personal.outdate(name, behalf.caller);
      this.#notify(notice);
    };
    // The record survives a change of address, since a pin is meant to catch another version of a server.
    const drift = new Drift({ name, pin: trust.pin, stored, log });
    const save = async (change?: () => Promise<void>) => {
      await documents.update(PROFILES, name, async (latest) => {
        // What was accepted on another node must not be undone.
        if (documents.isShared) drift.adoptAccepted(latest && sharedRecord(latest));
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
