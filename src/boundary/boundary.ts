import { LRUCache } from "lru-cache";
import type { Profile, Skill } from "../../cards/profile.ts";
import type { Part } from "../../protocol/a2a/model.ts";
import { type JsonObject, valueAt } from "../../protocol/json.ts";
import { withoutOurKeys } from "../../protocol/metadata.ts";
import { type Allowance, covers, NOTHING, names } from "./allowance.ts";
import type { Held } from "./markers/held.ts";
import type { Steps } from "./markers/rewrite.ts";
import { ArtifactStreams } from "./streams/artifact-streams.ts";
import { ReplyStream, type ReplyTerms } from "./streams/reply-stream.ts";
import { type Scanner, type ScannerOptions, Scanners, type Search } from "./stripping/scanner.ts";
import { type Finding, findingsOf, type Sighting, Sweep, type Treatment } from "./stripping/sweep.ts";
import type { CredentialNames } from "./text/places/names.ts";

/** Of the secrets that reloads and rotations have left behind, the oldest is forgotten first. */
const MOST_FORMER = 1024;
/** Tasks whose held-back text waits for their next connection. A poll that reads a task whole needs none. */
const MOST_PAUSED = 1024;

declare const cleared: unique symbol;

/** A value that has passed the boundary. Only the boundary can make one, and `seal` takes nothing else. */
export type Cleared<T> = T & { readonly [cleared]: true };

/** What a caller sends for an agent, once the protocol's own fields are lifted out. */
export interface Content {
  parts: Part[];
  metadata?: JsonObject;
  /** The brief: `waybill/context`. */
  context?: JsonObject;
  extensions?: string[];
  acceptedOutputModes?: string[];
}

export interface Crossing<T> {
  value: Cleared<T>;
  findings: Finding[];
  /** The same findings, with what a refusal needs to say of them. */
  sightings: Sighting[];
}

/** What holds for one request. */
export interface RequestTerms {
  /** More secrets that no setting lets through, such as the caller's credential. */
  secrets?: readonly string[];
  allowance?: Allowance;
  /** Takes the secrets that the allowance lets through. They belong in the vault. */
  held?: Held;
}

/** What may cross to and from an agent. It runs both ways, before anything is routed, stored or logged. */
export class ContextBoundary {
  #options: ScannerOptions;
  readonly #former = new LRUCache<string, true>({ max: MOST_FORMER });
  readonly #paused = new LRUCache<string, ArtifactStreams>({ max: MOST_PAUSED });
  #built: Scanners | undefined;

  constructor(secrets: readonly string[], more: Omit<ScannerOptions, "secrets"> = {}) {
    this.#options = { ...more, secrets };
  }

  get names(): CredentialNames {
    return this.#scanners.names;
  }

  /** Takes a new configuration's secrets and rules. What was learned or held back stays. */
  reconfigure(secrets: readonly string[], more: Omit<ScannerOptions, "secrets"> = {}): void {
    const [before, kept] = [this.#options, new Set(secrets)];
    this.#options = { ...more, secrets };
    if (JSON.stringify(before) !== JSON.stringify(this.#options)) this.#built = undefined;
    // An agent that has left can still echo its credential.
    for (const secret of before.secrets) if (!kept.has(secret)) this.learn(secret);
  }

  /** Adds a secret of the gateway's own that the configuration doesn't hold, such as a new key. */
  learn(secret: string): void {
    this.#former.set(secret, true);
    this.#built = undefined;
  }

  /** Clears what a caller sends. */
  admit(content: Content, { secrets, allowance = NOTHING, held }: RequestTerms): Crossing<Content> {
    const { parts, metadata, context, extensions, acceptedOutputModes } = content;
    const holds = held && (allowance.takesDoubtful || allowance.places.length > 0);
    const sweep = this.#sweep({ secrets, reach: allowance.reach }, holds ? holding(parts, allowance, held) : undefined);
    const rest = sweep.json({ context, extensions, acceptedOutputModes, metadata: withoutOurKeys(metadata) });
    return crossing({ parts: sweep.parts(parts, ["parts"]), ...rest }, sweep);
  }

  /** Clears what an agent reports of a task. `keep` saves what is held back for the task's next connection. */
  replyStream(task: string, terms: ReplyTerms): { stream: ReplyStream; keep(): void } {
    const streams = this.#paused.get(task) ?? new ArtifactStreams();
    this.#paused.delete(task);
    return {
      stream: new ReplyStream((search) => this.scanner(search), streams, terms),
      keep: () => void (streams.isOpen && this.#paused.set(task, streams)),
    };
  }

  /** Clears the params or the result of an MCP method that is not work, such as reading a resource. */
  exchange(fields: JsonObject, search: Search, treatment?: Treatment): Crossing<JsonObject> {
    const sweep = this.#sweep(search, treatment);
    return crossing(sweep.exchange(fields), sweep);
  }

  /** Clears what an agent says of itself. A skill that could not be called by its stripped names is withheld. */
  profile(described: Profile, secrets?: readonly string[]): Profile {
    const profile = this.strip(described, { secrets }).value;
    const isWhole = (skill: Skill, index: number) => namesOf(skill) === namesOf(described.skills[index]);
    const warnings = profile.skills.flatMap((skill, index) =>
      isWhole(skill, index) ? [] : `${skill.id} is withheld: its name, or an argument's, holds a secret.`,
    );
    if (warnings.length === 0) return profile;
    return { ...profile, skills: profile.skills.filter(isWhole), warnings: [...(profile.warnings ?? []), ...warnings] };
  }

  /** Clears anything else, for good: an error, a line of a log. */
  strip<T>(value: T, search: Search = {}): Crossing<T> {
    const sweep = this.#sweep(search);
    return crossing(sweep.json(value), sweep);
  }

  scanner(search?: Search): Scanner {
    return this.#scanners.for(search);
  }

  #sweep(search: Search, treatment?: Treatment): Sweep {
    return new Sweep(this.scanner(search), treatment);
  }

  get #scanners(): Scanners {
    this.#built ??= new Scanners({ ...this.#options, secrets: [...this.#options.secrets, ...this.#former.keys()] });
    return this.#built;
  }
}

/** Holds what an allowance lets through. Its pointers lead into the first data part. */
function holding(parts: readonly Part[], allowance: Allowance, held: Held): Treatment {
  const index = parts.findIndex(({ data }) => data !== undefined);
  const isArgument = (at: Steps) => at[0] === "parts" && at[1] === index && at[2] === "data";
  return {
    held,
    lets: ({ certainty }, at) =>
      (certainty === "doubtful" && allowance.takesDoubtful) || (isArgument(at) && covers(allowance, at.slice(3))),
    isNamed: (at) => isArgument(at) && names(allowance, at.slice(3)),
    read: (text) => held.escape(text),
  };
}

function crossing<T>(value: T, { sightings }: Sweep): Crossing<T> {
  return { value: value as Cleared<T>, findings: findingsOf(sightings), sightings };
}

function namesOf(skill: Skill | undefined): string {
  return JSON.stringify([skill?.id, Object.keys(valueAt(skill, ["tool", "inputSchema", "properties"]) ?? {})]);
}
