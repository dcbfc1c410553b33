import type { Artifact, ArtifactChunk, Part } from "../../protocol/a2a/model.ts";
import { isThought } from "../../protocol/a2a/thoughts.ts";
import { withoutOurKeys } from "../../protocol/metadata.ts";
import { textOfFile } from "./files.ts";
import { continues, type Run, runsOf } from "./runs.ts";
import type { TextStream } from "./scanner.ts";
import type { Finding, Steps, Sweep } from "./sweep.ts";

/** More artifacts than this are not written at once. Beyond it, the oldest counts as whole. */
const MOST_OPEN = 256;

/** The end of an artifact, to which more may be appended. */
interface OpenEnd extends Pick<Run, "field" | "parts"> {
  stream: TextStream;
  /** The first chunk of a file. It waits whole, since a file that nothing is appended to must stay one part. */
  waiting?: { chunk: ArtifactChunk; findings: Finding[] };
}

/** Clears a task's artifacts as they grow. Text that could begin a secret waits for what follows it. */
export class ArtifactStreams {
  readonly #open = new Map<string, OpenEnd>();

  get isOpen(): boolean {
    return this.#open.size > 0;
  }

  /** What may be shown of a chunk. With `isLast`, nothing follows it. */
  push(chunk: ArtifactChunk, { sweep, at, isLast }: { sweep: Sweep; at: Steps; isLast: boolean }): ArtifactChunk[] {
    const known = sweep.findings.length;
    const { parts: given, ...about } = chunk.artifact;
    const header = sweep.json({ ...about, metadata: withoutOurKeys(about.metadata) }, at);
    const id = header.artifactId;
    const runs = runsOf(given);
    // A chunk that doesn't append, such as a poll's, has all of the artifact again.
    if (!chunk.append && runs.length > 0) this.#open.delete(id);
    const before = this.#open.get(id);
    const goesOn = before && (runs[0] ? continues(before, runs[0]) : !isLast);
    const shown = goesOn ? release(before, sweep) : this.#close(id, sweep);

    const parts: Part[] = [];
    let isUndecided = false;
    for (const run of runs) {
      const end = this.#open.get(id);
      const staysOpen = !isLast && run === runs.at(-1);
      if (!run.field || !(end || staysOpen)) {
        for (const part of sweep.run(run, [...at, "parts"])) parts.push(part);
        continue;
      }
      const stream = end?.stream ?? sweep.scanner.stream();
      const note = sweep.noteAt([...at, "parts", run.start, run.field]);
      const whole = run.pieces.join("");
      const text = stream.push(whole, note) + (staysOpen ? "" : stream.end(note));
      for (const part of sweep.run(run, [...at, "parts"], text)) parts.push(part);
      const last = parts.at(-1) ?? {};
      const { filename, mediaType } = last;
      const kind = { filename, mediaType, ...(isThought(last) && { metadata: last.metadata }) };
      isUndecided = text !== whole;
      if (staysOpen) this.#open.set(id, end ?? { field: run.field, parts: [kind], stream });
      else this.#open.delete(id);
    }

    const cleared = { ...chunk, artifact: { ...header, parts } };
    const end = this.#open.get(id);
    if (end?.field === "raw" && isUndecided && !before) {
      end.waiting = { chunk: cleared, findings: sweep.findings.splice(known) };
    } else shown.push(cleared);
    const [oldest] = this.#open.keys();
    return oldest !== undefined && this.#open.size > MOST_OPEN ? [...shown, ...this.#close(oldest, sweep)] : shown;
  }

  /** All that was held back. */
  end(sweep: Sweep): ArtifactChunk[] {
    return [...this.#open.keys()].flatMap((id) => this.#close(id, sweep));
  }

  #close(artifactId: string, sweep: Sweep): ArtifactChunk[] {
    const end = this.#open.get(artifactId);
    if (!end) return [];
    this.#open.delete(artifactId);
    const [first] = release(end, sweep);
    const rest = end.stream.end(sweep.noteAt(["artifacts", 0, "parts", 0, end.field ?? "text"]));
    if (first) return [{ ...first, artifact: extendFile(first.artifact, rest) }];
    const part = { ...end.parts[0], ...(end.field === "raw" ? { raw: btoa(rest) } : { text: rest }) };
    return rest ? [{ artifact: { artifactId, parts: [part] }, append: true }] : [];
  }
}

function release(end: OpenEnd, sweep: Sweep): ArtifactChunk[] {
  const { waiting } = end;
  end.waiting = undefined;
  sweep.findings.push(...(waiting?.findings ?? []));
  return waiting ? [waiting.chunk] : [];
}

function extendFile(artifact: Artifact, rest: string): Artifact {
  const last = artifact.parts.at(-1);
  return {
    ...artifact,
    parts: artifact.parts.with(-1, { ...last, raw: btoa((textOfFile(last?.raw ?? "") ?? "") + rest) }),
  };
}
