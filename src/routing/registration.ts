import { createListing, type Listing } from "../../cards/catalog.ts";
import type { Profile } from "../../cards/profile.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { AgentConfig } from "../config/agents.ts";
import type { Agent } from "../handoff/agent.ts";
import type { Log } from "../log.ts";

/** Nobody waits longer than this for an agent to describe itself. */
const PATIENCE_MS = 5000;
/** A command that installs its server first can take this long. */
const DESCRIBE_TIMEOUT_MS = 60_000;
const REFRESH_MS = 30_000;
const RETRY_MS = { least: 250, most: 10_000 };

export type Health = { state: "starting" | "up" } | { state: "down"; problem: string };

export interface RegistrationOptions {
  name: string;
  config: AgentConfig;
  createAgent(changed: () => void): Agent;
  /** What it said of itself when it was last seen. */
  stored: Profile | undefined;
  /** Passes what an agent says through the boundary. */
  clear<T>(value: T): T;
  onProfile(profile: Profile): void;
  log: Log;
}

/** One agent that is not a team: its adapter, its health, and its latest listing, which it keeps fresh. */
export class Registration {
  readonly config: AgentConfig;
  readonly agent: Agent;
  /** Resolves when the agent has first answered, failed, or kept us waiting too long. */
  readonly tried: Promise<void>;
  listing: Listing;
  health: Health = { state: "starting" };
  readonly #options: RegistrationOptions;
  #trying: { patience: Promise<void>; abort: AbortController } | undefined;
  #stale = false;
  #closed = false;
  #failures = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(options: RegistrationOptions) {
    this.#options = options;
    this.config = options.config;
    this.listing = createListing(options.name, options.stored, options.config);
    this.agent = options.createAgent(() => {
      this.#stale = true;
      if (!this.#trying) this.#schedule(RETRY_MS.least / 5);
    });
    this.tried = this.refresh();
  }

  /** Asks the agent to describe itself, unless it is being asked. */
  refresh(): Promise<void> {
    if (this.#trying || this.#closed) return this.#trying?.patience ?? Promise.resolve();
    clearTimeout(this.#timer);
    this.#stale = false;
    const abort = new AbortController();
    const giveUp = setTimeout(() => abort.abort(), DESCRIBE_TIMEOUT_MS);
    const patience = new Promise<void>((resolve) => {
      const slow = setTimeout(() => resolve(this.#fail(`${this.#options.name} gives no answer.`)), PATIENCE_MS);
      void this.#describe(abort.signal).finally(() => {
        clearTimeout(slow);
        clearTimeout(giveUp);
        this.#trying = undefined;
        const retry = Math.min(RETRY_MS.most, RETRY_MS.least * 2 ** this.#failures);
        this.#schedule(this.#stale || this.health.state === "down" ? retry : REFRESH_MS);
        resolve();
      });
    });
    this.#trying = { patience, abort };
    return patience;
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#trying?.abort.abort();
    await this.agent.close?.();
  }

  async #describe(signal: AbortSignal): Promise<void> {
    const { name, config, clear, onProfile, log } = this.#options;
    try {
      const described = await this.agent.describe(signal);
      const profile = clear({ ...described, description: config.description ?? described.description });
      if (this.health.state === "down") log("info", `${name} is up.`, { agent: name });
      this.health = { state: "up" };
      this.#failures = 0;
      if (this.#closed || JSON.stringify(profile) === JSON.stringify(this.listing.profile)) return;
      this.listing = createListing(name, profile, config);
      for (const warning of this.listing.warnings) log("warn", warning, { agent: name });
      onProfile(profile);
    } catch (error) {
      this.#failures++;
      this.#fail(signal.aborted ? `${name} gives no answer.` : messageOf(error));
    }
  }

  #fail(cause: string): void {
    const { name, clear, log } = this.#options;
    const problem = clear(cause);
    if (this.health.state !== "down" && !this.#closed) log("warn", problem, { agent: name });
    this.health = { state: "down", problem };
  }

  #schedule(delay: number): void {
    clearTimeout(this.#timer);
    if (!this.#closed) this.#timer = setTimeout(() => void this.refresh(), delay);
  }
}
