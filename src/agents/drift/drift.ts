import { ASK } from "../../../cards/catalog.ts";
import type { Profile } from "../../../cards/profile.ts";
import { canonicalJson } from "../../../protocol/canonical.ts";
import { sha256 } from "../../../protocol/encoding.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { collection } from "../../io/documents.ts";
import type { Log } from "../../io/log.ts";
import { changesBetween, clip, type DriftChange, summarize } from "./changes.ts";

const MAX_CHANGES_KEPT = 100;
const MAX_CHANGES_LOGGED = 5;

/** What is stored of one agent's profiles. */
export interface DriftRecord {
  /** The latest profile. */
  profile: Profile;
  /** With a pin, the profile in force. The first profile seen is accepted automatically. */
  accepted?: Profile;
  /** Latest first. */
  changes?: PastChange[];
}

/**
 * Why a change under a pin no longer waits. An admin has `accepted` it, its agent has `withdrawn` it, or a later one has
 * `superseded` it. The change that takes earlier ones back has `restored` what was accepted.
 */
export const OUTCOMES = ["accepted", "withdrawn", "superseded", "restored"] as const;

type PastChange = DriftChange & { at: string; outcome?: (typeof OUTCOMES)[number]; isPending?: boolean };

export interface DriftReport {
  agent: string;
  pin: boolean;
  /** A digest of the latest profile. An acceptance must quote it. */
  version: string;
  /** What awaits acceptance, in full. */
  pending: DriftChange[];
  changes: PastChange[];
}

export interface DriftOptions {
  name: string;
  pin: boolean;
  stored: DriftRecord | undefined;
  log: Log;
}

/** How one agent's profile has changed, and under a pin, how much of it may be served. */
export class Drift {
  record: DriftRecord | undefined;
  readonly #options: DriftOptions;
  #compared: { accepted: Profile; profile: Profile; changes: DriftChange[] } | undefined;

  constructor(options: DriftOptions) {
    const { stored, pin } = options;
    this.#options = options;
    this.record = stored && { ...stored, accepted: pin ? (stored.accepted ?? stored.profile) : undefined };
  }

  observe(profile: Profile): void {
    const { name, pin, log } = this.#options;
    const before = this.record;
    const found = before ? changesBetween(before.profile, profile).slice(0, MAX_CHANGES_KEPT).map(summarize) : [];
    const at = new Date().toISOString();
    const accepted = pin ? (before?.accepted ?? profile) : undefined;
    this.record = { profile, accepted, changes: before?.changes };
    const waiting = this.#waitingSkills;
    const changed = new Set(found.map(({ skill }) => skill));
    this.#settle(({ skill }) => (!waiting.has(skill) ? "withdrawn" : changed.has(skill) ? "superseded" : undefined));
    const news = found.map((change): PastChange => {
      return { at, ...change, ...(pin && (waiting.has(change.skill) ? { isPending: true } : { outcome: "restored" })) };
    });
    this.record = { ...this.record, changes: [...news, ...(this.record.changes ?? [])].slice(0, MAX_CHANGES_KEPT) };
    if (found.length === 0) return;
    const named = found.slice(0, MAX_CHANGES_LOGGED).map(({ skill, kind }) => `${skill ?? "its card"} ${kind}`);
    log(pin ? "warn" : "info", `${name} has drifted: ${named.join(", ")}. See /admin/drift.`, { agent: name });
  }

  /** Takes the accepted profile from the stored record, since another node may have changed it. */
  adoptAccepted(stored: DriftRecord | undefined): void {
    if (this.record?.accepted && stored?.accepted) this.record = { ...this.record, accepted: stored.accepted };
  }

  /** The profile to serve, and the skills of it to withhold. The rest of a pinned card stays as it was accepted. */
  get served(): { profile: Profile | undefined; withheld: Set<string> } {
    const { profile, accepted } = this.record ?? {};
    if (!profile || !accepted) return { profile, withheld: new Set() };
    const withheld = new Set(this.#pending.flatMap(({ skill }) => skill ?? []));
    // Otherwise an agent that drops all its skills would gain `ask`, which takes any message.
    if (profile.skills.length === 0 && accepted.skills.length > 0) withheld.add(ASK);
    return { profile: { ...accepted, skills: profile.skills, warnings: profile.warnings }, withheld };
  }

  async report(): Promise<DriftReport | undefined> {
    if (!this.record) return undefined;
    const { name, pin } = this.#options;
    const { profile, changes = [] } = this.record;
    return { agent: name, pin, pending: this.#pending, changes, version: await versionOf(profile) };
  }

  /** Accepts one skill's change, or all, if the agent still says what the operator saw. */
  async accept({ version, skill }: { version: string; skill?: string }): Promise<void> {
    const { name, log } = this.#options;
    const seen = this.record?.profile;
    const current = seen && (await versionOf(seen));
    const { record } = this;
    if (!record?.accepted) {
      throw new WaybillError("INVALID_REQUEST", `${name} has nothing to accept: it has no pin, or has never answered.`);
    }
    if (version !== current || record.profile !== seen) {
      throw new WaybillError("CONFLICT", `${name} is no longer at that version. Review /admin/drift again.`);
    }
    const { accepted, profile } = record;
    const isNamed = ({ id }: { id: string }) => id === skill;
    if (skill !== undefined && !profile.skills.some(isNamed) && !accepted.skills.some(isNamed)) {
      throw new WaybillError("UNKNOWN_SKILL", `${name} has no such skill. Use the name that /admin/drift gives.`);
    }
    const skills = [...accepted.skills.filter((other) => !isNamed(other)), ...profile.skills.filter(isNamed)];
    this.record = { ...record, accepted: skill === undefined ? profile : { ...accepted, skills } };
    const waiting = this.#waitingSkills;
    this.#settle((change) => (waiting.has(change.skill) ? undefined : "accepted"));
    log("info", `The drift of ${name} is accepted.`, { agent: name, skill, version });
  }

  /** Gives an outcome to the changes that have waited until now. */
  #settle(outcomeOf: (change: PastChange) => PastChange["outcome"]): void {
    const changes = this.record?.changes?.map((change) => {
      const outcome = change.isPending ? outcomeOf(change) : undefined;
      return outcome ? { ...change, isPending: undefined, outcome } : change;
    });
    this.record &&= { ...this.record, changes };
  }

  /** By their names in the history. Undefined stands for the rest of the card. */
  get #waitingSkills(): Set<string | undefined> {
    return new Set(this.#pending.map(({ skill }) => skill && clip(skill)));
  }

  get #pending(): DriftChange[] {
    const { accepted, profile } = this.record ?? {};
    if (!accepted || !profile) return [];
    if (this.#compared?.accepted !== accepted || this.#compared.profile !== profile) {
      this.#compared = { accepted, profile, changes: changesBetween(accepted, profile) };
    }
    return this.#compared.changes;
  }
}

/** The console asks for every agent's report every few seconds. */
const versions = new WeakMap<Profile, Promise<string>>();

/** A digest that ignores the order of skills, since servers list their tools in any order. */
function versionOf(profile: Profile): Promise<string> {
  const { skills, warnings: _, ...card } = profile;
  const version =
    versions.get(profile) ??
    sha256(canonicalJson({ ...card, skills: Object.fromEntries(skills.map((skill) => [skill.id, skill])) }));
  versions.set(profile, version);
  return version;
}

export interface StoredProfile extends DriftRecord {
  /** A hash of the agent's address, which shows whether the name still means the same agent. */
  address: string;
}

/** Each agent's latest and accepted profiles, by its name. */
export const PROFILES = collection<StoredProfile>("profile", { isWatched: true });
