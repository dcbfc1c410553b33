import { LRUCache } from "lru-cache";
import type { Profile, Skill } from "../../cards/profile.ts";
import type { Part } from "../../protocol/a2a/model.ts";
import type { SendFields } from "../../protocol/a2a/send-fields.ts";
import { type JsonObject, valueAt } from "../../protocol/json.ts";
import { withoutOurKeys } from "../../protocol/metadata.ts";
import { atOnce, type Sliced } from "../../protocol/slices.ts";
import { type Allowance, coversPath, NO_ALLOWANCE, namesPath } from "./allowance.ts";
import type { Held } from "./markers/held.ts";
import type { JsonPath } from "./markers/rewrite.ts";
import { ArtifactStreams } from "./streams/artifact-streams.ts";
import { type ReplyOptions, ReplyStream } from "./streams/reply-stream.ts";
import { type Scanner, type ScannerOptions, Scanners, type Search } from "./stripping/scanner.ts";
import { type DetailedFinding, type Finding, findingsOf, Sweep, type SweepOptions } from "./stripping/sweep.ts";
import type { CredentialNames } from "./text/places/names.ts";

/** How many secrets from before reloads and key rotations are remembered. The oldest is forgotten first. */
const MAX_FORMER = 1024;
/** How many tasks may keep held-back text for their next connection. A poll that reads a whole task needs none. */
const MAX_PAUSED = 1024;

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
  /** Present if the caller spoke A2A. */
  a2a?: SendFields;
}

export interface ClearedValue<T> {
  value: Cleared<T>;
  findings: Finding[];
  /** The same findings, with the details that an error message needs. */
  sightings: DetailedFinding[];
}

export interface AdmitOptions {
  /** More secrets that no setting lets through, such as the caller's credential. */
  secrets?: readonly string[];
  allowance?: Allowance;
  /** Receives the secrets that the allowance lets through. They must be stored in the vault. */
  held?: Held;
}

/** Strips secrets from what goes to and comes from an agent, before anything is routed, stored or logged. */
export class ContextBoundary {
  #options: ScannerOptions;
  readonly #formerSecrets = new LRUCache<string, true>({ max: MAX_FORMER });
  readonly #paused = new LRUCache<string, ArtifactStreams>({ max: MAX_PAUSED });
  #cachedScanners: Scanners | undefined;

  constructor(secrets: readonly string[], more: Omit<ScannerOptions, "secrets"> = {}) {
    this.#options = { ...more, secrets };
  }

  get names(): CredentialNames {
    return this.#scanners.names;
  }

  /** Applies a new configuration's secrets and rules. Learned secrets and held-back text are kept. */
  reconfigure(secrets: readonly string[], more: Omit<ScannerOptions, "secrets"> = {}): void {
    const [before, kept] = [this.#options, new Set(secrets)];
    this.#options = { ...more, secrets };
    if (JSON.stringify(before) !== JSON.stringify(this.#options)) this.#cachedScanners = undefined;
    // An agent that was removed can still echo its credential.
    for (const secret of before.secrets) if (!kept.has(secret)) this.learn(secret);
  }

  /** Adds a secret of the gateway's own that the configuration doesn't hold, such as a new key. */
  learn(secret: string): void {
    this.#formerSecrets.set(secret, true);
    this.#cachedScanners = undefined;
  }

  admit(content: Content, options: AdmitOptions): ClearedValue<Content> {
    return atOnce(this.admitting(content, options));
  }

  /** Clears what a caller sends. */
  *admitting(
    content: Content,
    { secrets, allowance = NO_ALLOWANCE, held }: AdmitOptions,
  ): Sliced<ClearedValue<Content>> {
    const { parts, metadata, context, extensions, acceptedOutputModes, a2a } = content;
    const sweep = this.#sweep({ secrets, reach: allowance.reach }, held && holdOptions(allowance, held, inData(parts)));
    const rest = yield* sweep.json({
      context,
      extensions,
      acceptedOutputModes,
      a2a,
      metadata: withoutOurKeys(metadata),
    });
    return resultOf({ parts: yield* sweep.parts(parts, ["parts"]), ...rest }, sweep);
  }

  /** Clears what an agent reports of a task. `keep` saves what is held back for the task's next connection. */
  replyStream(task: string, terms: ReplyOptions): { stream: ReplyStream; keep(): void } {
    const streams = this.#paused.get(task) ?? new ArtifactStreams();
    this.#paused.delete(task);
    return {
      stream: new ReplyStream((search) => this.scanner(search), streams, terms),
      keep: () => void (streams.isOpen && this.#paused.set(task, streams)),
    };
  }

  /** Clears the params or the result of an MCP method that starts no task, such as reading a resource. */
  *exchange(fields: JsonObject, search: Search, options?: SweepOptions): Sliced<ClearedValue<JsonObject>> {
    const sweep = this.#sweep(search, options);
    return resultOf(yield* sweep.exchange(fields), sweep);
  }

  /** Clears an agent's profile. A skill is withheld if stripping changed its name or an argument's. */
  profile(described: Profile, secrets?: readonly string[]): Profile {
    const profile = this.strip(described, { secrets }).value;
    const isWhole = (skill: Skill, index: number) => namesOf(skill) === namesOf(described.skills[index]);
    const warnings = profile.skills.flatMap((skill, index) =>
      isWhole(skill, index)
        ? []
        : `${skill.id} is withheld: its name, an argument's name or its address holds a secret.`,
    );
    if (warnings.length === 0) return profile;
    return { ...profile, skills: profile.skills.filter(isWhole), warnings: [...(profile.warnings ?? []), ...warnings] };
  }

  /** Strips any other value irreversibly, such as an error or a log line. */
  strip<T>(value: T, search: Search = {}): ClearedValue<T> {
    return atOnce(this.stripping(value, search));
  }

  /** `strip` for a value that may be large. */
  *stripping<T>(value: T, search: Search = {}): Sliced<ClearedValue<T>> {
    const sweep = this.#sweep(search);
    return resultOf(yield* sweep.json(value), sweep);
  }

  scanner(search?: Search): Scanner {
    return this.#scanners.for(search);
  }

  #sweep(search: Search, options?: SweepOptions): Sweep {
    return new Sweep(this.scanner(search), options);
  }

  get #scanners(): Scanners {
    this.#cachedScanners ??= new Scanners({
      ...this.#options,
      secrets: [...this.#options.secrets, ...this.#formerSecrets.keys()],
    });
    return this.#cachedScanners;
  }
}

/** A path as it continues within a request's arguments, or undefined if it leads elsewhere. */
type InArguments = (at: JsonPath) => JsonPath | undefined;

/** Holds the secrets that an allowance lets through, if it lets any. */
export function holdOptions(allowance: Allowance, held: Held, inArguments: InArguments): SweepOptions | undefined {
  if (!allowance.takesDoubtful && allowance.places.length === 0) return undefined;
  const isAt = (test: typeof coversPath, at: JsonPath) => {
    const path = inArguments(at);
    return path !== undefined && test(allowance, path);
  };
  return {
    held,
    allows: ({ certainty }, at) => (certainty === "doubtful" && allowance.takesDoubtful) || isAt(coversPath, at),
    isNamed: (at) => isAt(namesPath, at),
    prepare: (text) => held.escape(text),
  };
}

/** The pointers of `allow` are relative to a message's first data part. */
function inData(parts: readonly Part[]): InArguments {
  const index = parts.findIndex(({ data }) => data !== undefined);
  return (at) => (at[0] === "parts" && at[1] === index && at[2] === "data" ? at.slice(3) : undefined);
}

function resultOf<T>(value: T, { sightings }: Sweep): ClearedValue<T> {
  return { value: value as Cleared<T>, findings: findingsOf(sightings), sightings };
}

function namesOf(skill: Skill | undefined): string {
  return JSON.stringify([
    skill?.id,
    Object.keys(valueAt(skill, ["tool", "inputSchema", "properties"]) ?? {}),
    skill?.operation,
  ]);
}
