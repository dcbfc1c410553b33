import { type Artifact, type ArtifactChunk, isThought, type Part } from "../../../protocol/a2a/model.ts";
import type { Report } from "../../boundary/report.ts";
import type { Transition } from "../events.ts";
import type { TaskRecord } from "../task.ts";

export interface Assembly {
  artifacts: Artifact[];
  /** The chunks that changed something. A poll repeats what the last one brought. */
  news: ArtifactChunk[];
  /** By how many characters the artifacts grew. */
  growth: number;
}

/** Adds chunks to a task's artifacts, without changing the ones given. */
export function assemble(before: readonly Artifact[], chunks: readonly ArtifactChunk[]): Assembly {
  const artifacts = new Map(before.map((artifact) => [artifact.artifactId, artifact]));
  const news: ArtifactChunk[] = [];
  let growth = 0;
  for (const chunk of chunks) {
    const { artifact } = chunk;
    const known = artifacts.get(artifact.artifactId);
    if (known && chunk.append) {
      const metadata = (known.metadata || artifact.metadata) && { ...known.metadata, ...artifact.metadata };
      artifacts.set(artifact.artifactId, { ...known, metadata, parts: join(known.parts, artifact.parts) });
      growth += weigh(artifact);
      news.push(chunk);
    } else if (artifact.parts.length > 0 && (!known || JSON.stringify(known) !== JSON.stringify(artifact))) {
      artifacts.set(artifact.artifactId, artifact);
      growth += weigh(artifact) - (known ? weigh(known) : 0);
      news.push({ ...chunk, append: undefined });
    }
  }
  return { artifacts: [...artifacts.values()], news, growth };
}

/** Appends the text that was still held back at the boundary, for a task whose agent is cut off. */
export function withHeldBack({ heldBack = [], ...task }: TaskRecord): Required<Pick<Transition, "task" | "updates">> {
  const { artifacts, news, growth } = assemble(task.artifacts, heldBack);
  return { task: { ...task, artifacts, room: task.room - growth }, updates: news };
}

/** A workflow sees only its steps' updates, so an empty chunk tells it that more text is held back. */
export function heldBackNotice({ parent, delegator }: TaskRecord, { heldBack }: Report): ArtifactChunk[] {
  const artifactId = parent !== undefined && delegator === undefined ? heldBack?.[0]?.artifact.artifactId : undefined;
  return artifactId === undefined ? [] : [{ artifact: { artifactId, parts: [] }, append: true }];
}

/** Joins text that arrives in pieces into one part. */
function join(parts: Part[], more: Part[]): Part[] {
  const last = parts.at(-1);
  const [first, ...rest] = more;
  if (last?.text === undefined || first?.text === undefined || first.metadata || first.filename !== last.filename) {
    return [...parts, ...more];
  }
  if (first.mediaType !== last.mediaType || isThought(last)) return [...parts, ...more];
  return [...parts.slice(0, -1), { ...last, text: last.text + first.text }, ...rest];
}

export function weigh({ parts, metadata }: Artifact): number {
  const sizeOf = (value: unknown) => JSON.stringify(value)?.length ?? 0;
  return parts.reduce(
    (sum, part) => sum + ((part.text ?? part.raw ?? part.url)?.length ?? sizeOf(part.data)) + sizeOf(part.metadata),
    sizeOf(metadata),
  );
}
