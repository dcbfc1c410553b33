/** What an agent sends back. All of it but `remote` passes the boundary before it is stored or shown. */

import type { ArtifactChunk, Part, TaskState } from "../../protocol/a2a/model.ts";
import type { ErrorCode } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { Finding } from "./stripping/sweep.ts";

/** How an agent knows its work. These ids stay inside the gateway. */
export interface Remote {
  /** With it, the work can be answered, canceled and found again. */
  taskId?: string;
  contextId?: string;
  /** Whatever else the adapter needs, such as MCP's `requestState`. It is kept in the vault. */
  state?: JsonObject;
  /** The work lasts only as long as a connection of this process, so its answer or its cancel must come here. */
  isHeld?: boolean;
  /** Milliseconds that the agent wants between polls. */
  pollInterval?: number;
}

/** News of a task. A single reply is one report. */
export interface Report {
  /** Replaces the one reported before. */
  remote?: Remote;
  artifacts?: ArtifactChunk[];
  /** The state, with the parts and metadata of the message that goes with it. */
  status?: { state: TaskState; parts?: Part[]; metadata?: JsonObject };
  /** Merged into the task's metadata. */
  metadata?: JsonObject;
  /** The agent answered with a bare message, not a task. */
  direct?: boolean;
  /** The artifacts that are the task's result. The others were steps on the way, and are dropped. */
  keep?: string[];
  /** Our own code for a failed status. */
  error?: { code: ErrorCode; reason?: string };
  /** With a working status: a task under this one waits for an operator. The next status starts the clock again. */
  stopsClock?: boolean;
  /** The gateway's own: the end of the artifacts that still waits, as it is shown if the task is cut off here. */
  heldBack?: ArtifactChunk[];
  /** What was stripped already: in the tasks under this one, or before an inbox stored the report. */
  stripped?: Finding[];
}
