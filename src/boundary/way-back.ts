/** The way back for one stream of an agent's reports. */

import { dataOf, type Part } from "../../protocol/a2a/model.ts";
import type { Report } from "../handoff/agent.ts";
import { type Allowance, covers, names } from "./allowance.ts";
import type { ArtifactStreams } from "./artifact-streams.ts";
import type { Depositor } from "./deposits.ts";
import { Held } from "./held.ts";
import { Replies } from "./replies.ts";
import type { Scanner, Search } from "./scanner.ts";
import { type Finding, findingsOf, NAMED_VALUE, type Sighting, Sweep, type Treatment } from "./sweep.ts";
import { withMarker } from "./text/finder.ts";

/** So many of the secrets in a result's fields are looked for in its words. */
const MOST_REPEATED = 256;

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

export class WayBack {
  readonly #scannerFor: (search: Search) => Scanner;
  readonly #terms: ReplyTerms;
  readonly #replies: Replies;
  /** A report that waits takes its findings with it. */
  readonly #sightings: Sighting[] = [];

  constructor(scannerFor: (search: Search) => Scanner, streams: ArtifactStreams, terms: ReplyTerms) {
    this.#scannerFor = scannerFor;
    this.#terms = terms;
    this.#replies = new Replies(streams);
  }

  /** When `pause` is due, unless a report comes first. */
  get wakeAt(): number | undefined {
    return this.#replies.wakeAt;
  }

  /** What may be shown now. */
  clear(report: Report): ClearedReport[] {
    const { allowance, held, depositor, isAgain } = this.#terms;
    const released = this.#releasedBy(report);
    const releasesAll = covers(allowance, []);
    const escapes = !isAgain && (held.values.length > 0 || allowance.places.length > 0);
    const fields = new Set<string>();
    const mark = depositor?.mark ?? withMarker;
    const treatment: Treatment = {
      held,
      lets: ({ value }, [field]) => field === "artifacts" && (releasesAll || released.has(value)),
      mark(secret) {
        if (secret.isField && fields.size < MOST_REPEATED) fields.add(secret.value);
        return mark(secret);
      },
      read: escapes ? (text) => held.escape(text) : undefined,
    };
    const reports = this.#replies.clear(report, new Sweep(this.#scanner(released), treatment, this.#sightings));
    return this.#withFindings(fields.size > 0 ? reports.map((one) => this.#without([...fields], one)) : reports);
  }

  /** The agent is silent, or its connection is over. */
  pause(): ClearedReport[] {
    return this.#withFindings(this.#replies.pause());
  }

  /** A result's words may repeat what only a field's name gave away, as the text twin of MCP's structured content does. */
  #without(fields: string[], report: Report): Report {
    const mark = this.#terms.depositor?.mark ?? withMarker;
    const scanner = this.#scannerFor({ reach: "configured", held: fields });
    const inPart = (part: Part): Part =>
      part.text
        ? { ...part, text: scanner.strip(part.text, (secret) => mark({ ...secret, rule: NAMED_VALUE })) }
        : part;
    const artifacts = report.artifacts?.map((chunk) => ({
      ...chunk,
      artifact: { ...chunk.artifact, parts: chunk.artifact.parts.map(inPart) },
    }));
    return { ...report, artifacts };
  }

  #withFindings(reports: Report[]): ClearedReport[] {
    this.#terms.depositor?.noteMarkers(reports);
    return reports.map((report) => {
      // A task takes no findings from a report that changes nothing.
      const saysMuch = report.artifacts?.length || report.status?.parts?.length || report === reports.at(-1);
      return { report, findings: saysMuch ? findingsOf(this.#sightings.splice(0)) : [] };
    });
  }

  #scanner(released: ReadonlySet<string>): Scanner {
    const { allowance, secrets, held, depositor } = this.#terms;
    const restored = [...(depositor?.restored() ?? []), ...released];
    return this.#scannerFor({ reach: allowance.reach, secrets: secrets?.(), held: held.values, restored });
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
    for (const part of artifacts.flatMap(({ artifact }) => artifact.parts)) sweep.json(jsonIn(part));
    return new Set(held.values.flatMap((value) => [value, JSON.stringify(value).slice(1, -1)]));
  }
}

function jsonIn({ text }: Part): unknown {
  try {
    return text && JSON.parse(text);
  } catch {
    return undefined;
  }
}
