/** The way back for one stream of an agent's reports. */

import { type ArtifactChunk, dataOf } from "../../../protocol/a2a/model.ts";
import { escapeJson, jsonIn } from "../../../protocol/json.ts";
import { type Allowance, covers, names } from "../allowance.ts";
import type { Depositor } from "../markers/deposits.ts";
import { Held } from "../markers/held.ts";
import { needsWatching } from "../markers/watchlist.ts";
import type { Report } from "../report.ts";
import type { Scanner, Search } from "../stripping/scanner.ts";
import { type Finding, findingsOf, NAMED_VALUE, type Sighting, Sweep, type Treatment } from "../stripping/sweep.ts";
import { withMarker } from "../text/finder.ts";
import type { ArtifactStreams } from "./artifact-streams.ts";
import { StatusMessages } from "./status-messages.ts";

/** So many of the secrets that a name gave away are looked for in the rest of the result. */
const MOST_REPEATED = 256;
/** Most agents end their task right after a chunk. Only if none does is it worth a write to say that the chunk waits. */
const TELL_AFTER_MS = 10;

export interface ReplyTerms {
  allowance: Allowance;
  /** More secrets that no setting lets through, such as the tokens that the agent has been shown so far. */
  secrets?(): readonly string[];
  /** The task's held secrets. Those that `allow` lets through are added. */
  held: Held;
  /** Whether the reports have crossed before, so that `[held:N]` in them is ours. */
  isAgain?: boolean;
  /** Without it, secrets are stripped for good. */
  depositor?: Depositor;
}

/** A report that has crossed, with what was found on the way. */
export interface ClearedReport {
  report: Report;
  findings: Finding[];
}

export class ReplyStream {
  readonly #scannerFor: (search: Search) => Scanner;
  readonly #terms: ReplyTerms;
  readonly #replies: StatusMessages;
  /** A report that waits takes its findings with it. */
  readonly #sightings: Sighting[] = [];
  /** The secrets that only a name gave away. */
  readonly #named = new Set<string>();
  /** When to tell the task what waits, if it does not know. */
  #tellAt: number | undefined;

  constructor(scannerFor: (search: Search) => Scanner, streams: ArtifactStreams, terms: ReplyTerms) {
    this.#scannerFor = scannerFor;
    this.#terms = terms;
    this.#replies = new StatusMessages(streams);
  }

  /** When `wake` is due, unless a report comes first. */
  get wakeAt(): number | undefined {
    return this.#tellAt ?? this.#replies.wakeAt;
  }

  /** What may be shown now. */
  clear(report: Report): ClearedReport[] {
    const { allowance, held, depositor, isAgain } = this.#terms;
    const released = this.#releasedBy(report);
    const releasesAll = covers(allowance, []);
    const escapes = !isAgain && (held.values.length > 0 || allowance.places.length > 0);
    const named = this.#named;
    const mark = depositor?.mark ?? withMarker;
    const treatment: Treatment = {
      held,
      lets: ({ value }, [field]) => field === "artifacts" && (releasesAll || released.has(value)),
      mark(secret) {
        const mayRepeat = secret.syntax === "field" || needsWatching(secret);
        if (mayRepeat && named.size < MOST_REPEATED) named.add(secret.value);
        return mark(secret);
      },
      read: escapes ? (text) => held.escape(text) : undefined,
    };
    const reports = this.#replies.clear(report, new Sweep(this.#scanner(released), treatment, this.#sightings));
    if (report.artifacts?.length) this.#tellAt ??= Date.now() + TELL_AFTER_MS;
    return this.#pass(reports);
  }

  /** The agent has been silent until `wakeAt`. */
  wake(): ClearedReport[] {
    return this.#tellAt === undefined ? this.pause() : this.#pass([{}]);
  }

  /** The agent is silent, or its connection is over. */
  pause(): ClearedReport[] {
    const reports = this.#replies.pause();
    return this.#pass(reports.length === 0 && this.#tellAt !== undefined ? [{}] : reports);
  }

  #pass(cleared: Report[]): ClearedReport[] {
    const reports = this.#withHeldBack(cleared).map((report) => this.#withoutRepeats(report));
    this.#terms.depositor?.noteMarkers(reports);
    return reports.map((report) => {
      // A task takes no findings from a report that changes nothing.
      const saysMuch = report.artifacts?.length || report.status?.parts?.length;
      const isLast = report === reports.at(-1) && !report.heldBack;
      return { report, findings: saysMuch || isLast ? findingsOf(this.#sightings.splice(0)) : [] };
    });
  }

  /** The last report says what still waits, so that a cancel or a time-out loses none of it. */
  #withHeldBack(reports: Report[]): Report[] {
    if (!this.#replies.isHolding) this.#tellAt = undefined;
    const isDue = this.#tellAt !== undefined || reports.some(({ artifacts }) => artifacts);
    if (!this.#replies.isHolding || reports.length === 0 || !isDue) return reports;
    this.#tellAt = undefined;
    const known = this.#sightings.length;
    const heldBack = this.#replies.ifCut();
    // What this look finds is found again when it is shown.
    this.#sightings.length = known;
    return [...reports.slice(0, -1), { ...reports.at(-1), heldBack }];
  }

  /** A result may repeat a secret without its name, as the text twin of MCP's structured content does. */
  #withoutRepeats(report: Report): Report {
    if (this.#named.size === 0) return report;
    const mark = this.#terms.depositor?.mark ?? withMarker;
    const scanner = this.#scannerFor({ reach: "configured", held: [...this.#named] });
    const sweep = new Sweep(scanner, { mark: (secret) => mark({ ...secret, rule: NAMED_VALUE }) });
    const inChunk = (chunk: ArtifactChunk): ArtifactChunk => ({
      ...chunk,
      artifact: { ...chunk.artifact, parts: sweep.parts(chunk.artifact.parts, []) },
    });
    return { ...report, artifacts: report.artifacts?.map(inChunk), heldBack: report.heldBack?.map(inChunk) };
  }

  #scanner(released: ReadonlySet<string>): Scanner {
    const { allowance, secrets, held, depositor } = this.#terms;
    const watched = [...(depositor?.watched() ?? []), ...released];
    return this.#scannerFor({ reach: allowance.reach, secrets: secrets?.(), held: held.values, watched });
  }

  /** The secrets at the allowed places of a result, which may be data or JSON in text. Its words may repeat them. */
  #releasedBy({ artifacts = [] }: Report): Set<string> {
    const { allowance } = this.#terms;
    if (allowance.places.length === 0) return new Set();
    const held = new Held();
    const sweep = new Sweep(this.#scanner(new Set()), {
      held,
      lets: (_, at) => covers(allowance, at),
      isNamed: (at) => names(allowance, at),
    });
    for (const { parts } of artifacts.map(({ artifact }) => artifact)) sweep.json(dataOf(parts));
    for (const { text } of artifacts.flatMap(({ artifact }) => artifact.parts)) sweep.json(text && jsonIn(text));
    return new Set(held.values.flatMap((value) => [value, escapeJson(value)]));
  }
}
