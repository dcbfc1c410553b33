import type { Profile, Skill } from "../../cards/profile.ts";
import type { Part } from "../../protocol/a2a/model.ts";
import { type JsonObject, valueAt } from "../../protocol/json.ts";
import { withoutOurKeys } from "../../protocol/metadata.ts";
import type { Inquiry, Report } from "../handoff/agent.ts";
import { ArtifactStreams } from "./artifact-streams.ts";
import { type Holding, holdArguments, holdResult } from "./held.ts";
import { spellingsOf } from "./known-secrets.ts";
import { Replies } from "./replies.ts";
import { Scanner, type ScannerOptions, type TextStream } from "./scanner.ts";
import { type Finding, Sweep } from "./sweep.ts";

/** Tokens expire, so the oldest is forgotten first. */
const MOST_LEARNED = 1024;
/** Tasks whose held-back text waits for their next poll. A poll that reads a task whole needs none. */
const MOST_PAUSED = 1024;
/** Callers whose token has its scanner ready. Making one costs more than all the scans of a call. */
const MOST_CALLERS = 256;

declare const cleared: unique symbol;

/** A value that has passed the boundary. Only this folder can make one, and `seal` takes nothing else. */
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
}

/** What holds for one crossing alone. */
export interface Terms {
  /** More secrets to strip, such as the caller's credential. */
  secrets?: readonly string[];
  /** The JSON Pointers at which `allow` lets a secret through. */
  allow?: readonly string[];
  /** Takes the secrets that were let through. They belong in the vault. */
  held?: string[];
}

/** The way back for one stream of reports. */
export interface WayBack {
  /** What may be shown now. The last one stands for the report. */
  clear(report: Report): Crossing<Report>[];
  /** What was held back, once nothing can follow it. */
  end(): Crossing<Report>[];
  /** Keeps what was held back for the task's next stream. */
  pause(): void;
}

/** The way back from a team. All that it reports has crossed already, on the way back from its members. */
export const WAY_WITHIN: WayBack = {
  clear: (report) => [{ value: report as Cleared<Report>, findings: [] }],
  end: () => [],
  pause() {},
};

/** What is built from the secrets that we know, and so goes when they change. */
interface Scanners {
  own: ReadonlySet<string>;
  common: Scanner;
  byCredential: Map<string, Scanner>;
}

/** What may cross to and from an agent. It runs both ways, before anything is routed, stored or logged. */
export class ContextBoundary {
  #options: ScannerOptions;
  readonly #learned = new Set<string>();
  readonly #paused = new Map<string, ArtifactStreams>();
  #scanners: Scanners | undefined;

  constructor(secrets: readonly string[], more: Omit<ScannerOptions, "secrets"> = {}) {
    this.#options = { ...more, secrets };
  }

  /** Takes a new configuration's secrets and rules. What was learned or held back stays. */
  reconfigure(secrets: readonly string[], more: Omit<ScannerOptions, "secrets"> = {}): void {
    const [before, kept] = [this.#options, new Set(secrets)];
    this.#options = { ...more, secrets };
    if (JSON.stringify(before) !== JSON.stringify(this.#options)) this.#scanners = undefined;
    // An agent that has left can still echo its credential.
    for (const secret of before.secrets) if (!kept.has(secret)) this.learn(secret);
  }

  /** Adds a secret that was obtained at run time, such as an agent's access token. */
  learn(secret: string): void {
    if (!this.#learned.delete(secret)) this.#scanners = undefined;
    this.#learned.add(secret);
    forgetOldest(this.#learned, MOST_LEARNED);
  }

  /** Clears what a caller sends. */
  admit({ parts, metadata, context, extensions, acceptedOutputModes }: Content, terms: Terms): Crossing<Content> {
    const kept = holdArguments(parts, this.#holding(terms));
    const sweep = this.#sweep(terms);
    const rest = sweep.json({ context, extensions, acceptedOutputModes, metadata: withoutOurKeys(metadata) });
    const value = { parts: sweep.parts(kept, ["parts"]), ...rest };
    return crossing(value, sweep);
  }

  /** Clears what an agent reports of a task. */
  wayBack(task: string, terms: Terms): WayBack {
    const streams = this.#paused.get(task) ?? new ArtifactStreams();
    this.#paused.delete(task);
    const replies = new Replies(streams);
    const holding = this.#holding(terms);
    const cross = (scanner: Scanner, clear: (sweep: Sweep) => Report | undefined) => {
      const sweep = new Sweep(scanner);
      const report = clear(sweep);
      return report ? [crossing(report, sweep)] : [];
    };
    return {
      clear: (report) => {
        const held = holding.pointers.length > 0 ? holdInReport(report, holding) : report;
        const scanner = this.#scannerFor(terms);
        return [
          ...cross(scanner, (sweep) => replies.before(report, sweep)),
          ...cross(scanner, (sweep) => replies.clear(held, sweep)),
        ];
      },
      end: () => cross(this.#scannerFor(terms), (sweep) => replies.end(sweep)),
      pause: () => {
        if (streams.isOpen) this.#paused.set(task, streams);
        forgetOldest(this.#paused, MOST_PAUSED);
      },
    };
  }

  /** Clears what is asked of an agent that is not work. */
  inquiry({ method, params }: Inquiry, secrets: readonly string[]): Cleared<Inquiry> {
    const sweep = this.#sweep({ secrets });
    return crossing({ method, params: sweep.exchange(params) }, sweep).value;
  }

  /** Clears what an agent answers to an inquiry, or the params of its notice. */
  answer(result: JsonObject, secrets: readonly string[] = []): JsonObject {
    return this.#sweep({ secrets }).exchange(result);
  }

  /** Clears what an agent says of itself. A skill that could not be called by its stripped names is withheld. */
  profile(described: Profile): Profile {
    const profile = this.strip(described).value;
    const isWhole = (skill: Skill, index: number) => namesOf(skill) === namesOf(described.skills[index]);
    const warnings = profile.skills.flatMap((skill, index) =>
      isWhole(skill, index) ? [] : `${skill.id} is withheld: its name, or an argument's, holds a secret.`,
    );
    if (warnings.length === 0) return profile;
    return { ...profile, skills: profile.skills.filter(isWhole), warnings: [...(profile.warnings ?? []), ...warnings] };
  }

  /** Clears anything else: an error, a line of a log. */
  strip<T>(value: T, secrets: readonly string[] = []): Crossing<T> {
    const sweep = this.#sweep({ secrets });
    return crossing(sweep.json(value), sweep);
  }

  /** Clears a text that comes in pieces, such as a model's reply. */
  textStream(secrets: readonly string[]): TextStream {
    return this.#scannerFor({ secrets }).stream();
  }

  #holding({ allow = [], held = [], secrets }: Terms): Holding {
    const isOurs = (value: string) => this.#scannerFor({ secrets }).stripKnown(value, () => {}) !== value;
    return { pointers: allow, held, isOurs };
  }

  #sweep(terms: Terms): Sweep {
    return new Sweep(this.#scannerFor(terms));
  }

  #scannerFor({ secrets = [], held = [] }: Terms): Scanner {
    const options = this.#options;
    this.#scanners ??= {
      own: new Set(options.secrets),
      common: new Scanner({ ...options, secrets: [...options.secrets, ...this.#learned].flatMap(spellingsOf) }),
      byCredential: new Map(),
    };
    const { own, common, byCredential } = this.#scanners;
    const more = [...secrets, ...held].filter((secret) => !own.has(secret));
    const [credential] = more;
    if (credential === undefined) return common;
    if (more.length > 1 || held.length > 0) return common.with(more.flatMap(spellingsOf));
    const scanner = byCredential.get(credential) ?? common.with(spellingsOf(credential));
    byCredential.set(credential, scanner);
    forgetOldest(byCredential, MOST_CALLERS);
    return scanner;
  }
}

function holdInReport(report: Report, holding: Holding): Report {
  const artifacts = report.artifacts?.map(({ artifact, ...chunk }) => ({
    ...chunk,
    artifact: { ...artifact, parts: holdResult(artifact.parts, holding) },
  }));
  return { ...report, artifacts };
}

function crossing<T>(value: T, { findings }: Sweep): Crossing<T> {
  return { value: value as Cleared<T>, findings };
}

function namesOf(skill: Skill | undefined): string {
  return JSON.stringify([skill?.id, Object.keys(valueAt(skill, ["tool", "inputSchema", "properties"]) ?? {})]);
}

function forgetOldest(kept: Set<string> | Map<string, unknown>, most: number): void {
  if (kept.size <= most) return;
  const [oldest = ""] = kept.keys();
  kept.delete(oldest);
}
