import { WaybillError } from "../../../protocol/errors.ts";
import type { Settings } from "../../settings.ts";
import type { TaskRecord } from "../../tasks/task.ts";

/** A body this small weighs no more than its headers may. So a cancel or a read always gets through. */
const LIGHT_BYTES = 16 * 1024;

/** All that this process has taken on, whoever asked for it. What is too much is refused before it is stored or sent. */
export class OverloadGuard {
  readonly #settings: () => Settings;
  readonly #tasks = new Set<string>();
  readonly #bodies = new Map<object, number>();
  #bytes = 0;

  constructor(settings: () => Settings) {
    this.#settings = settings;
  }

  /** Counts a new task, or refuses it. One under another is never refused, which would waste its root's work. */
  admit({ id, parent }: TaskRecord): void {
    const { inFlight } = this.#settings().config.limits;
    if (parent === undefined && this.#tasks.size >= inFlight) {
      throw overloaded(`${inFlight} tasks are in flight (limits.inFlight)`);
    }
    this.#tasks.add(id);
  }

  /** Hears of each task as it is stored. One that this process has let go of is given as its id alone. */
  observe(task: TaskRecord | string): void {
    if (typeof task === "string") this.#tasks.delete(task);
    else if (this.#isInFlight(task)) this.#tasks.add(task.id);
    else this.#tasks.delete(task.id);
  }

  /** Counts a request's body as this large until `release`, or refuses it. One that is alone always has room. */
  hold(request: object, size: number): void {
    if (size <= LIGHT_BYTES) return;
    const { inFlightBytes } = this.#settings().config.limits;
    const others = this.#bytes - (this.#bodies.get(request) ?? 0);
    if (others > 0 && others + size > inFlightBytes) {
      throw overloaded(`the requests in flight would be over ${inFlightBytes} bytes (limits.inFlightBytes)`);
    }
    this.#bodies.set(request, size);
    this.#bytes = others + size;
  }

  release(request: object): void {
    this.#bytes -= this.#bodies.get(request) ?? 0;
    this.#bodies.delete(request);
  }

  /** A task in an inbox only waits, and so does a pipeline or a fork, whose steps are counted. */
  #isInFlight({ phase, handoff }: TaskRecord): boolean {
    if (phase !== "sent" || !handoff) return false;
    const { inbox, pipeline, fork } = this.#settings().config.agents.get(handoff.agent) ?? {};
    return !(inbox || pipeline || fork);
  }
}

function overloaded(cause: string): WaybillError {
  return new WaybillError("OVERLOADED", `The gateway is overloaded: ${cause}. Try again shortly.`, { retryAfter: 1 });
}
