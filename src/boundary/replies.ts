import { isSettled, STATE } from "../../protocol/a2a/model.ts";
import { mcpRider, withoutOurKeys } from "../../protocol/metadata.ts";
import type { Report } from "../handoff/agent.ts";
import type { ArtifactStreams } from "./artifact-streams.ts";
import { StatusStream } from "./status-stream.ts";
import type { Sweep } from "./sweep.ts";

const MESSAGE = ["status", "message"];
const STATUS_TEXT = [...MESSAGE, "parts", 0, "text"];

/** Clears one stream of an agent's reports. */
export class Replies {
  readonly #artifacts: ArtifactStreams;
  #statuses: StatusStream | undefined;

  constructor(artifacts: ArtifactStreams) {
    this.#artifacts = artifacts;
  }

  /** The text that earlier statuses held back, if it must be shown before this report. */
  before({ status }: Report, sweep: Sweep): Report | undefined {
    if (!this.#statuses || !status || tokenIn(status, sweep) !== undefined) return undefined;
    if (!isSettled(status.state) && !status.parts?.length) return undefined;
    const rest = this.#endStatuses(sweep);
    return rest && { status: rest };
  }

  clear({ artifacts, status, metadata, ...rest }: Report, sweep: Sweep): Report {
    const settles = status !== undefined && isSettled(status.state);
    const ends = new Map(artifacts?.map((chunk) => [chunk.artifact.artifactId, chunk]));
    const chunks = (artifacts ?? []).flatMap((chunk, index) => {
      const isLast = chunk.lastChunk === true || (settles && ends.get(chunk.artifact.artifactId) === chunk);
      return this.#artifacts.push(chunk, { sweep, at: ["artifacts", index], isLast });
    });
    if (settles) chunks.push(...this.#artifacts.end(sweep));
    return {
      ...rest,
      artifacts: chunks.length > 0 ? chunks : undefined,
      status: status && this.#status(status, sweep),
      metadata: sweep.json(withoutOurKeys(metadata), ["metadata"]),
    };
  }

  /** All that was held back. */
  end(sweep: Sweep): Report | undefined {
    const [artifacts, status] = [this.#artifacts.end(sweep), this.#endStatuses(sweep)];
    return artifacts.length > 0 || status ? { artifacts, status } : undefined;
  }

  #status(status: Status, sweep: Sweep): Status {
    let { parts = [] } = status;
    const token = tokenIn(status, sweep);
    if (token !== undefined) {
      this.#statuses ??= new StatusStream(sweep.scanner.stream());
      const text = this.#statuses.push(token, sweep.noteAt(STATUS_TEXT));
      parts = text || !token ? [{ ...parts[0], text }] : [];
    }
    return {
      state: status.state,
      metadata: sweep.json(withoutOurKeys(status.metadata), [...MESSAGE, "metadata"]),
      parts: sweep.parts(parts, [...MESSAGE, "parts"]),
    };
  }

  #endStatuses(sweep: Sweep): Status | undefined {
    const text = this.#statuses?.end(sweep.noteAt(STATUS_TEXT));
    this.#statuses = undefined;
    return text ? { state: STATE.working, parts: sweep.parts([{ text }], [...MESSAGE, "parts"]) } : undefined;
  }
}

type Status = NonNullable<Report["status"]>;

/** The text of a status that may be a piece of a longer one. MCP's progress is whole, and so is a whole secret. */
function tokenIn({ state, parts = [], metadata }: Status, { scanner }: Sweep): string | undefined {
  const text = state === STATE.working && parts.length === 1 && !mcpRider(metadata) ? parts[0]?.text : undefined;
  return text !== undefined && scanner.strip(text, () => {}) === text ? text : undefined;
}
