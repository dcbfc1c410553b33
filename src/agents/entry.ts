import { createListing, type Listing } from "../../cards/catalog.ts";
import type { Profile } from "../../cards/profile.ts";
import { hasCode, messageOf, type WaybillError } from "../../protocol/errors.ts";
import { backoff, timeLimit, timerDelay, withTimeout } from "../../protocol/timers.ts";
import type { AgentSecrets } from "../boundary/agent-secrets.ts";
import type { ContextBoundary } from "../boundary/boundary.ts";
import { type AgentConfig, kindOf } from "../config/agents.ts";
import type { Traits } from "../config/kinds/kind.ts";
import type { Log } from "../io/log.ts";
import type { Agent, Health } from "./agent.ts";
import type { Drift, DriftRecord } from "./drift/drift.ts";
import { addressDigest, type Trust } from "./identity.ts";
import { sharedListing, sharedProfile } from "./shared-catalog.ts";

/** The longest that a caller waits for an agent to describe itself. */
const FIRST_ANSWER_MS = 5000;
/** How much longer a caller that names a child waits for its first start, as it would direct. */
const FIRST_START_MS = 25_000;
/** A command that installs its server first can take this long. */
const DESCRIBE_TIMEOUT_MS = 60_000;
const RETRY_MS = { least: 250, most: 10_000 };

export interface AgentEntryOptions {
  name: string;
  config: AgentConfig;
  trust: Trust;
  secrets: AgentSecrets;
  createAgent(changed: () => void): Agent;
  /** The id by which other gateways know this one. */
  gatewayId: string;
  drift: Drift;
  /** Whether its stored profile may be served before it answers. */
  isKnown: boolean;
  boundary(): ContextBoundary;
  onListing(): void;
  /** Applies a change to the drift record and stores it. This may bring in what another node has accepted. */
  save(change?: () => Promise<void>): Promise<void>;
  /** A check that no one has asked for waits for this. */
  whenInUse?(): Promise<void>;
  log: Log;
}

/** One agent that is not a pool: its adapter, its health, and its latest listing, which it keeps fresh. */
export class AgentEntry {
  readonly name: string;
  readonly config: AgentConfig;
  readonly trust: Trust;
  readonly kind: Traits;
  /** A digest of the agent's address, which tells it apart from an earlier agent of the same name. */
  readonly address: string;
  readonly secrets: AgentSecrets;
  readonly agent: Agent;
  /** Resolves once the first `describe` has answered, failed or timed out. */
  readonly tried: Promise<void>;
  listing: Listing;
  health: Health = { state: "starting" };
  /** Set while the agent's latest card fails the check against `cardKey`. */
  signatureError: WaybillError | undefined;
  readonly drift: Drift;
  readonly #options: AgentEntryOptions;
  readonly #clearances = new WeakMap<Profile, { boundary: ContextBoundary; profile: Profile }>();
  #refreshing: { described: Promise<void>; waited: Promise<void>; abort: AbortController } | undefined;
  #surveyed: Promise<void> | undefined;
  #stale = false;
  #closed = false;
  #failures = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(options: AgentEntryOptions) {
    this.#options = options;
    this.name = options.name;
    this.config = options.config;
    this.trust = options.trust;
    this.kind = kindOf(options.config);
    this.address = addressDigest(options.config, options.boundary());
    this.secrets = options.secrets;
    this.drift = options.drift;
    this.listing = options.isKnown ? this.#servedListing() : createListing(options.name, undefined, options.config);
    this.agent = options.createAgent(() => {
      // Only the first notice sets the timer. If each did, a steady stream of them would put the refresh off for ever.
      if (this.#stale) return;
      this.#stale = true;
      if (!this.#refreshing) this.#schedule(RETRY_MS.least / 5);
    });
    this.tried = options.whenInUse?.().then(() => this.refresh()) ?? this.refresh();
  }

  /** Asks the agent to describe itself, or joins the request that is under way. */
  refresh(): Promise<void> {
    if (this.#refreshing || this.#closed) return this.#refreshing?.waited ?? Promise.resolve();
    clearTimeout(this.#timer);
    this.#stale = false;
    const abort = new AbortController();
    const described = this.#describe(timeLimit(DESCRIBE_TIMEOUT_MS, abort.signal)).finally(() => {
      this.#refreshing = undefined;
      const { interval } = this.config.health;
      const retry = backoff(this.#failures, RETRY_MS);
      this.#schedule(this.#stale || this.health.state === "down" ? Math.min(retry, interval) : interval);
    });
    const waited = withTimeout(described, FIRST_ANSWER_MS, () => this.#fail(`${this.name} gives no answer.`));
    this.#refreshing = { described, waited, abort };
    return waited;
  }

  /** `refresh` for a caller that needs this very agent, which has never answered. */
  async awaitFirstAnswer(): Promise<void> {
    await this.refresh();
    const starting = this.kind.isChildProcess && this.#failures === 0 && this.#refreshing;
    if (starting) await withTimeout(starting.described, FIRST_START_MS, () => {});
  }

  /** Has the listing include what the agent offers only to legacy MCP clients. */
  survey(): Promise<void> | undefined {
    if (this.health.state !== "up") return undefined;
    this.#surveyed ??= withTimeout(this.#survey(), FIRST_ANSWER_MS, () => {});
    return this.#surveyed;
  }

  accept(acceptance: Parameters<Drift["accept"]>[0]): Promise<void> {
    return this.#save(() => this.drift.accept(acceptance));
  }

  /** Stops the health checks. The agent can still finish its tasks. */
  retire(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#refreshing?.abort.abort();
  }

  /** Serves what was accepted on another node, with the profile seen there, which may be newer than ours. */
  adopt(stored: DriftRecord): void {
    const own = this.drift.record?.accepted;
    if (!own || !stored.accepted || JSON.stringify(stored.accepted) === JSON.stringify(own)) return;
    this.drift.record = stored;
    if (this.listing.profile) this.#setListing(this.#servedListing());
  }

  async close(): Promise<void> {
    this.retire();
    await this.agent.close?.();
  }

  async #survey(): Promise<void> {
    await this.agent.survey?.();
    // What the survey has found may be on its way into the listing already.
    await this.#refreshing?.waited;
    if (this.#stale) await this.refresh();
  }

  async #describe(signal: AbortSignal): Promise<void> {
    const { name, config, log } = this.#options;
    try {
      const secrets = this.secrets.follow();
      // Otherwise part of the profile would come with the first legacy caller after each start, and look like drift.
      if (this.trust.pin || this.drift.record?.profile.mcp?.differsByEra) await this.agent.survey?.();
      const described = await this.agent.describe(signal);
      const profile = this.#cleared(described, secrets());
      this.signatureError = undefined;
      if (this.health.state === "down") log("info", `${name} is up.`, { agent: name });
      this.health = { state: "up" };
      this.#failures = 0;
      const isSame = this.listing.profile && isSameProfile(profile, this.drift.record?.profile);
      if (this.#closed || isSame) return;
      this.drift.observe(profile);
      this.#setListing(this.#servedListing());
      for (const warning of this.listing.warnings) log("warn", warning, { agent: name });
      this.#save().catch((error: unknown) => log("warn", messageOf(error), { agent: name }));
    } catch (error) {
      this.#failures++;
      if (hasCode(error, "CARD_BAD_SIGNATURE")) {
        this.signatureError = error;
        if (this.listing.profile) this.#setListing(createListing(name, undefined, config));
      }
      this.#fail(signal.aborted ? `${name} gives no answer.` : messageOf(error));
    }
  }

  /** An adapter gives the same object for as long as nothing has changed, and a large one is then stripped only once. */
  #cleared(described: Profile, secrets: string[]): Profile {
    const boundary = this.#options.boundary();
    const known = this.#clearances.get(described);
    if (known?.boundary === boundary) return known.profile;
    // A skill lists the gateways that it came through. Dropping our own keeps gateways that list each other finite.
    const skills = described.skills.filter(({ via }) => !via?.includes(this.#options.gatewayId));
    const profile = sharedProfile(boundary.profile({ ...described, skills }, secrets));
    this.#clearances.set(described, { boundary, profile });
    return profile;
  }

  async #save(change?: () => Promise<void>): Promise<void> {
    const accepted = () => JSON.stringify(this.drift.record?.accepted);
    const before = accepted();
    try {
      await this.#options.save(change);
    } finally {
      if (this.listing.profile && accepted() !== before) this.#setListing(this.#servedListing());
    }
  }

  #servedListing(): Listing {
    const { name, config, boundary } = this.#options;
    const { profile, withheld } = this.drift.served;
    const described = profile && {
      ...profile,
      description: boundary().strip(config.description, { secrets: this.secrets.own }).value ?? profile.description,
    };
    return sharedListing(name, described, config, withheld);
  }

  #setListing(listing: Listing): void {
    this.listing = listing;
    this.#options.onListing();
  }

  #fail(cause: string): void {
    const { name, boundary, log } = this.#options;
    const problem = boundary().strip(cause, { secrets: this.secrets.follow()() }).value;
    if (this.health.state !== "down" && !this.#closed) log("warn", problem, { agent: name });
    this.health = { state: "down", problem };
  }

  #schedule(delay: number): void {
    clearTimeout(this.#timer);
    if (this.#closed) return;
    this.#timer = setTimeout(async () => {
      await this.#options.whenInUse?.();
      await this.refresh();
    }, timerDelay(delay));
  }
}

function isSameProfile(one: Profile, other: Profile | undefined): boolean {
  return one === other || JSON.stringify(one) === JSON.stringify(other);
}
