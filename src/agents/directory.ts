import type { Catalog, Listing } from "../../cards/catalog.ts";
import { shortHash } from "../../protocol/encoding.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { AgentSecrets } from "../boundary/agent-secrets.ts";
import { secretsOfAgent } from "../boundary/configured-secrets.ts";
import { type AgentConfig, type AgentKind, kindOf } from "../config/agents.ts";
import type { Log } from "../io/log.ts";
import type { Commons } from "../io/sync.ts";
import type { Workflow } from "../kinds/workflow/workflow.ts";
import type { Settings } from "../settings.ts";
import type { Shelf } from "../tasks/store.ts";
import type { TaskRecord } from "../tasks/task.ts";
import type { Agent, AgentSetup, Notice } from "./agent.ts";
import { Drift, type DriftReport } from "./drift/drift.ts";
import { PROFILES, type StoredProfile, saveProfile } from "./drift/stored-profile.ts";
import { AgentEntry, type Health, type SecretHolder } from "./entry.ts";
import { poolHealth, teamHealth } from "./health.ts";
import { addressOf, isSameAgent, type Trust, trustIn } from "./identity.ts";
import { poolListing } from "./pool-listing.ts";
import { Retirement, type RetirementOptions } from "./retirement.ts";

export interface AgentDirectoryOptions {
  settings(): Settings;
  createAgent(
    setup: Pick<AgentSetup, "name" | "config" | "changed" | "notify"> & Pick<SecretHolder, "secrets">,
  ): Agent | Workflow;
  shelf: Shelf<StoredProfile>;
  commons?: Commons;
  waitingTasks: RetirementOptions["waitingTasks"];
  whenInUse?(): Promise<void>;
  log: Log;
}

export type AgentStatus = Health & { name: string; kind: AgentKind; skills: number; warnings: string[] };

/** Every agent that the gateway knows, and the catalog that they make. */
export class AgentDirectory {
  /** Resolves once every agent has been tried, in five seconds at most. */
  readonly ready: Promise<void>;
  readonly #options: AgentDirectoryOptions;
  readonly #registrations = new Map<string, AgentEntry>();
  readonly #listeners = new Set<() => void>();
  readonly #hearers = new Set<(notice: Notice) => void>();
  readonly #poolListings = new Map<string, { members: Listing[]; listing: Listing }>();
  readonly #stored: Map<string, StoredProfile>;
  readonly #retirement: Retirement;
  /** Every pool that there has been. Its policy still holds for the tasks that came through it. */
  readonly #pools = new Map<string, AgentConfig>();
  #catalog: Catalog | undefined;
  #firstTries: Promise<unknown> | undefined;

  static async open(options: AgentDirectoryOptions): Promise<AgentDirectory> {
    return new AgentDirectory(options, await options.shelf.all());
  }

  private constructor(options: AgentDirectoryOptions, stored: Map<string, StoredProfile>) {
    this.#options = options;
    this.#stored = stored;
    this.#retirement = new Retirement({ ...options, current: (name) => this.#registrations.get(name) });
    this.update();
    options.commons?.follow(PROFILES, () => this.sync());
    this.ready = Promise.all([...this.#registrations.values()].map(({ tried }) => tried)).then(() => {});
  }

  /** Follows the settings: keeps the agents that are the same, starts the new, and retires and names the rest. */
  update(): string[] {
    const { settings, shelf, log } = this.#options;
    const { config, membership } = settings();
    const termsOf = trustIn(config, membership);
    const leaving = [...this.#registrations.values()].filter((before) => {
      const after = config.agents.get(before.name);
      return !after || !isSameAgent(before, { config: after, terms: termsOf(before.name) });
    });
    for (const { name, terms } of leaving) {
      // A name that a registrant has given up must not pass its profile on to the next.
      if (terms.isRegistered && !membership.registered.has(name) && this.#stored.delete(name)) {
        shelf.delete(name).catch((error: unknown) => log("warn", messageOf(error), { agent: name }));
      }
      this.#registrations.delete(name);
    }
    this.#retirement.retire(leaving);
    for (const [name, agent] of config.agents) {
      if (agent.pool) this.#pools.set(name, agent);
      else if (!this.#registrations.has(name)) this.#register(name, agent, termsOf(name));
    }
    this.#poolListings.clear();
    this.#changed();
    return leaving.map(({ name }) => name);
  }

  /** Takes up what another process has stored: the changes of a pinned agent that an operator accepted there. */
  async sync(): Promise<void> {
    for (const [name, stored] of await this.#options.shelf.all()) {
      this.#stored.set(name, stored);
      this.#registrations.get(name)?.adopt(stored);
    }
  }

  /** Hears of each task as it is stored, to know which agent has its work. */
  observe(task: TaskRecord): void {
    this.#retirement.observe(task);
  }

  /** Resolves once an agent has first answered, failed, or kept us waiting too long. */
  async tried(name: string): Promise<void> {
    await this.#registrations.get(name)?.tried;
  }

  get catalog(): Catalog {
    const names = this.#options.settings().config.agents.keys();
    this.#catalog ??= new Map([...names].map((name) => [name, this.#listingOf(name)]));
    return this.#catalog;
  }

  /** The catalog for a list: it waits for the first try of agents that we have never seen. */
  async fullCatalog(): Promise<Catalog> {
    this.#firstTries ??= Promise.all(
      [...this.#registrations.values()].filter(({ listing }) => !listing.profile).map(({ tried }) => tried),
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
      await this.#registrations.get(member)?.refresh();
      if (!this.catalog.get(member)?.profile) throw new Error(`${member} is down.`);
    });
    await Promise.any(attempts).catch(() => {});
    const listing = this.catalog.get(name);
    if (listing?.profile) return listing;
    const distrust = this.#registrations.get(name)?.distrust;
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

  /** With a task, the agent that has its work, even if that one has since been removed or replaced. */
  agent(name: string, task?: string): Agent | Workflow {
    const registration = this.#registration(name, task);
    if (registration.distrust) throw registration.distrust;
    return registration.agent;
  }

  /** The same agent, as one that secrets pass to and from. */
  party(name: string, task?: string): SecretHolder {
    return this.#registration(name, task).party;
  }

  /** The agents that do the work of a name: itself, or a pool's members at any depth. */
  members(name: string): string[] {
    const { agents } = this.#options.settings().config;
    return agents.get(name)?.pool?.flatMap((member) => this.members(member)) ?? [name];
  }

  health(name: string): Health {
    const own = this.#registrations.get(name)?.health;
    const { pool, pipeline, fork } = this.#options.settings().config.agents.get(name) ?? {};
    if (pipeline ?? fork) return teamHealth(name, this);
    return own ?? (pool ? poolHealth(name, this) : { state: "down", problem: `${name} is no longer configured.` });
  }

  /** Checks an agent's health now, since a task has found it unwell. */
  check(name: string): void {
    const registration = this.#registrations.get(name);
    if (registration?.health.state === "up") void registration.refresh();
  }

  statuses(): AgentStatus[] {
    return [...this.catalog.values()].map(({ name, offers, warnings }) => {
      return { name, kind: kindOf(this.config(name)), ...this.health(name), skills: offers.length, warnings };
    });
  }

  /** How each agent that has ever answered has changed. */
  async drift(): Promise<DriftReport[]> {
    const reports = await Promise.all([...this.#registrations.values()].map(({ drift }) => drift.report()));
    return reports.filter((report) => report !== undefined);
  }

  async accept(name: string, acceptance: Parameters<Drift["accept"]>[0]): Promise<DriftReport | undefined> {
    const registration = this.#registrations.get(name);
    if (!registration) throw new WaybillError("INVALID_REQUEST", `${name} is a pool. Accept the drift of its members.`);
    const { commons } = this.#options;
    // The operator may have seen, on another node, a version that this one has yet to see.
    if (commons && (await registration.drift.report())?.version !== acceptance.version) await registration.refresh();
    await registration.accept(acceptance);
    await commons?.publish(PROFILES);
    return registration.drift.report();
  }

  /** Hears when a listing or the settings change, until the returned function is called. */
  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Hears the agents' notifications, until the returned function is called. */
  onNotice(listener: (notice: Notice) => void): () => void {
    this.#hearers.add(listener);
    return () => this.#hearers.delete(listener);
  }

  async close(): Promise<void> {
    const closing = [...this.#registrations.values()].map((registration) => registration.close());
    await Promise.allSettled([...closing, this.#retirement.close()]);
  }

  #registration(name: string, task: string | undefined): AgentEntry {
    const registration = this.#retirement.find(name, task);
    if (!registration) throw new WaybillError("AGENT_REFUSED", `${name} is no longer configured.`);
    return registration;
  }

  #changed(): void {
    this.#catalog = undefined;
    this.#firstTries = undefined;
    for (const listener of this.#listeners) listener();
  }

  #register(name: string, config: AgentConfig, terms: Trust): void {
    const stored = this.#stored.get(name);
    const { settings, createAgent, log } = this.#options;
    const address = shortHash(JSON.stringify([config.a2a, config.mcp, config.command, config.args]));
    const { boundary } = settings();
    const secrets = new AgentSecrets(terms.isRegistered ? secretsOfAgent(config, boundary.names) : []);
    const party = { name, address: addressOf(config, boundary), isChild: config.command !== undefined, secrets };
    const notify: AgentSetup["notify"] = ({ method, params }, behalf) => {
      const cleared = boundary.exchange(params, { secrets: secrets.follow(behalf)() }).value;
      const notice = { method: boundary.strip(method).value, params: cleared, agent: name, caller: behalf?.caller };
      for (const listener of this.#hearers) listener(notice);
    };
    // A new address keeps the record: another version of a server is the drift that a pin is for.
    const drift = new Drift({ name, pin: terms.pin, stored, log });
    const registration = new AgentEntry({
      name,
      config,
      terms,
      party,
      log,
      drift,
      whenInUse: this.#options.whenInUse,
      isKnown: stored?.address === address && !config.cardKey,
      createAgent: (changed) => createAgent({ name, config, changed, notify, secrets }),
      boundary: () => settings().boundary,
      onListing: () => this.#changed(),
      save: (change) =>
        saveProfile({ ...this.#options, name, address, drift, change, keep: (one) => this.#stored.set(name, one) }),
    });
    this.#registrations.set(name, registration);
  }

  #listingOf(name: string): Listing {
    const own = this.#registrations.get(name)?.listing;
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
