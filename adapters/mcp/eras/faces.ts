import type { Profile } from "../../../cards/profile.ts";
import { hasCode, WaybillError } from "../../../protocol/errors.ts";
import { timeLimit, withTimeout } from "../../../protocol/timers.ts";
import type { AgentSetup } from "../../../src/agents/agent.ts";
import type { Connection } from "../connection.ts";
import { PrivateConnections } from "../private-connections.ts";
import type { Transport } from "../wires/wire.ts";
import { Face } from "./face.ts";
import { mergeProfiles } from "./merge.ts";

/** How long callers wait to learn of a legacy face. After that they are bridged until it is found. */
const SURVEY_WAIT_MS = { http: 5000, child: 20_000 };
const SURVEY_TIMEOUT_MS = 60_000;
/** Another version of a server may take its address, so a refusal of `initialize` is believed only this long. */
const REFUSAL_MS = 600_000;
/** How long the server's profile waits for the legacy face, before it makes do with what that listed last. */
const LEGACY_WAIT_MS = 2000;

/**
 * The faces of one server. The main one speaks the newest era that the server does. A modern server may also take
 * `initialize` (*Versioning*, "Backward Compatibility"), which we try only once a caller could gain by it.
 */
export class Faces {
  main: Face;
  /** Connects only when it is used. */
  readonly legacy: Face;
  readonly sessions: PrivateConnections;
  readonly areChildren: boolean;
  /** Whether the server is known to have a legacy face beside a modern one. */
  hasLegacy = false;
  /** Whether callers are past waiting for `survey`. */
  isSurveyed: boolean;
  readonly #setup: AgentSetup;
  readonly #closing = new AbortController();
  /** Set while a modern child starts beside a legacy one. */
  #modernStart: Promise<void> | undefined;
  #survey: Promise<void> | undefined;
  #retryAt = Infinity;

  constructor(transport: Transport, setup: AgentSetup) {
    this.#setup = setup;
    this.sessions = new PrivateConnections(setup);
    this.areChildren = transport.startsChild === true;
    // A child speaks one era for life, and a shared one may be unable to run twice.
    const hasOneFace = this.areChildren && setup.config.isolation === "shared";
    this.isSurveyed = hasOneFace;
    const onSlowChild = hasOneFace ? undefined : (connection: Connection) => this.#adoptSlowChild(connection);
    this.main = new Face({ transport, setup, sessions: this.sessions, onSlowChild });
    this.legacy = new Face({ transport, setup, sessions: this.sessions, era: "legacy" });
  }

  /** Finds out whether the server has a legacy face. It never fails: without one, callers are bridged. */
  async survey(): Promise<void> {
    if (this.isSurveyed) return;
    const wait = SURVEY_WAIT_MS[this.areChildren ? "child" : "http"];
    this.#survey ??= withTimeout(this.#findLegacy(), wait, () => {}).then(() => {
      // A server that has never answered is asked again by the next caller.
      this.isSurveyed = this.main.profile !== undefined;
      this.#survey = undefined;
    });
    await this.#survey;
  }

  async describe(signal: AbortSignal): Promise<Profile> {
    const { main, legacy } = this;
    if (!this.hasLegacy) {
      const profile = await main.describe(signal);
      if (!this.hasLegacy && Date.now() >= this.#retryAt) void this.#findLegacy();
      return profile;
    }
    if (this.#modernStart) return legacy.describe(signal);
    if (this.areChildren && !(main.isUsed && legacy.isUsed)) {
      // No child is kept for an era that no caller speaks. What it listed stands.
      const [kept, spare] = main.isUsed ? [main, legacy] : [legacy, main];
      await Promise.all([kept.describe(signal), spare.connections.rest()]);
    } else {
      const relisted = legacy.describe(signal).catch((error: unknown) => this.#note(error));
      await Promise.all([main.describe(signal), withTimeout(relisted, LEGACY_WAIT_MS, () => {})]);
    }
    const profile = main.profile ?? (await main.describe(signal));
    if (legacy.profile && !legacy.connections.isModern) return mergeProfiles(profile, legacy.profile);
    await this.#dropLegacy(REFUSAL_MS);
    return profile;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all([this.main.close(), this.legacy.close(), this.sessions.close()]);
  }

  async #findLegacy(): Promise<void> {
    const { main, legacy } = this;
    const signal = timeLimit(SURVEY_TIMEOUT_MS, this.#closing.signal);
    this.#retryAt = Infinity;
    const isFirst = !main.profile;
    const modern = main.profile ?? (await main.describe(signal).catch(() => undefined));
    // A first profile should be whole, since a pin accepts it.
    if (this.hasLegacy) return isFirst ? this.#modernStart : undefined;
    if (!modern || !main.connections.isModern) {
      this.#retryAt = 0;
      return;
    }
    // Another gateway bridges for itself, and its modern face is the one with tasks.
    if (modern.skills.some(({ via }) => via)) return;
    try {
      const profile = await legacy.describe(signal);
      // Without sessions the legacy era can do nothing more, unless it lists more.
      const isOfUse = legacy.connections.isStateful || mergeProfiles(modern, profile) !== modern;
      if (legacy.connections.isModern || !isOfUse) return await this.#dropLegacy(REFUSAL_MS);
      this.hasLegacy = true;
      this.#setup.changed();
    } catch (error) {
      this.#note(error);
      await this.#dropLegacy(hasCode(error, "AGENT_UNREACHABLE") ? 0 : REFUSAL_MS);
    }
  }

  /** The legacy face has been found first. It describes the server until a modern child has started. */
  #adoptSlowChild(connection: Connection): void {
    this.legacy.connections.adopt(connection);
    this.hasLegacy = true;
    this.#modernStart = this.#startModern().finally(() => (this.#modernStart = undefined));
  }

  async #startModern(): Promise<void> {
    const { main, legacy } = this;
    const signal = timeLimit(SURVEY_TIMEOUT_MS, this.#closing.signal);
    try {
      // A face that has listed nothing is dropped, once only the other is in use.
      await Promise.all([main.describe(signal), legacy.describe(signal).catch((error: unknown) => this.#note(error))]);
      this.#setup.changed();
    } catch (error) {
      // The program may be unable to run twice, so the child that we have serves every caller.
      this.#note(error);
      this.main = this.legacy;
      this.hasLegacy = false;
      this.isSurveyed = true;
      await main.close();
    }
  }

  #dropLegacy(retryAfter: number): Promise<void> {
    this.hasLegacy = false;
    // A child is still the same program.
    this.#retryAt = this.areChildren ? Infinity : Date.now() + retryAfter;
    return this.legacy.connections.rest();
  }

  /** The server's own words are left out, since they have not passed the boundary. */
  #note(error: unknown): void {
    const { name, log } = this.#setup;
    const cause = error instanceof WaybillError ? error.code : "TIMEOUT";
    log("debug", `${name} did not answer in its other era (${cause}).`, { agent: name });
  }
}
