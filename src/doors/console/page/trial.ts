import {
  type ArtifactChunk,
  isInterrupted,
  isSettled,
  type Message,
  type Part,
  STATE,
  type Task,
  type TaskStatus,
} from "../../../../protocol/a2a/model.ts";
import { messageOf } from "../../../../protocol/errors.ts";
import { KEY } from "../../../../protocol/metadata.ts";
import { path, post, stream } from "./api.ts";

const MAX_MESSAGES = 200;

interface StreamEvent {
  task?: Task;
  message?: Message;
  statusUpdate?: { status: TaskStatus };
  artifactUpdate?: ArtifactChunk;
  error?: { message: string };
}

export interface TrialMessage {
  number: number;
  kind: "progress" | "question" | "answer" | "closing";
  parts: Part[];
}

export interface TrialOptions {
  agent: string;
  skill: string;
  /** Stops following the task, which goes on. */
  signal: AbortSignal;
}

/** One task that the operator starts, over all its turns. */
export class Trial {
  id: string | undefined;
  status: TaskStatus | undefined;
  problem: string | undefined;
  readonly messages: TrialMessage[] = [];
  readonly artifacts = new Map<string, Part[]>();
  onChange = () => {};
  readonly #options: TrialOptions;
  #isSending = false;

  constructor(options: TrialOptions) {
    this.#options = options;
  }

  /** Sends the request or an answer, and follows the turn to its end. */
  async send(parts: Part[]): Promise<void> {
    if (this.#isSending) return;
    this.#isSending = true;
    const { agent, skill, signal } = this.#options;
    const metadata = this.id ? undefined : { [KEY.skill]: skill };
    // `randomUUID` exists only on HTTPS and on loopback.
    const messageId = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const message = { messageId, taskId: this.id, role: "ROLE_USER", parts, metadata };
    let answer = this.id ? parts : undefined;
    this.problem = undefined;
    this.onChange();
    try {
      for await (const event of stream<StreamEvent>(path`agents/${agent}/a2a/message:stream`, { message }, signal)) {
        if (answer) this.#addMessage("answer", answer);
        answer = undefined;
        this.#take(event);
        this.onChange();
      }
      if (!this.status || !isSettled(this.status.state)) this.problem = "The stream broke off. The task may go on.";
    } catch (error) {
      this.problem = messageOf(error);
    }
    this.#isSending = false;
    this.onChange();
  }

  async cancel(): Promise<void> {
    this.#take({ task: await post<Task>(path`a2a/tasks/${this.id ?? ""}:cancel`) });
    this.onChange();
  }

  #take({ task, message, statusUpdate, artifactUpdate, error }: StreamEvent): void {
    if (error) throw new Error(error.message);
    this.id ??= task?.id ?? message?.taskId;
    for (const { artifactId, parts } of task?.artifacts ?? []) this.artifacts.set(artifactId, parts);
    if (artifactUpdate) this.#append(artifactUpdate);
    const status = message ? { state: STATE.completed, message, timestamp: "" } : (task ?? statusUpdate)?.status;
    if (!status) return;
    if (status.message && status.message.messageId !== this.status?.message?.messageId) {
      const kind = isInterrupted(status.state) ? "question" : isSettled(status.state) ? "closing" : "progress";
      this.#addMessage(kind, status.message.parts);
    }
    this.status = status;
  }

  /** Joins consecutive text chunks into one part. */
  #append({ artifact, append }: ArtifactChunk): void {
    const parts = (append && this.artifacts.get(artifact.artifactId)) || [];
    for (const part of artifact.parts) {
      const last = parts.at(-1);
      if (append && last?.text !== undefined && part.text !== undefined) last.text += part.text;
      else parts.push(part);
    }
    this.artifacts.set(artifact.artifactId, parts);
  }

  #addMessage(kind: TrialMessage["kind"], parts: Part[]): void {
    this.messages.push({ number: (this.messages.at(-1)?.number ?? 0) + 1, kind, parts });
    if (this.messages.length > MAX_MESSAGES) this.messages.shift();
  }
}
