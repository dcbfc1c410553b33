import { WaybillError } from "../../../protocol/errors.ts";
import type { Caller } from "../../auth/callers/caller.ts";
import { traitsOf } from "../../config/agents.ts";
import type { Settings } from "../../settings.ts";
import type { TaskObserver } from "../../tasks/observer.ts";
import type { TaskRecord } from "../../tasks/task.ts";
import type { Watch } from "../../tasks/watch.ts";
import type { StartTask, SubmitStep } from "../steps.ts";

/** A body up to this size is not counted, so that a cancel or a read always gets through. */
const LIGHT_BYTES = 16 * 1024;

/** Bounds the tasks and the bytes in flight in this process. It refuses the excess before it is stored or sent. */
export class OverloadGuard implements SubmitStep, TaskObserver {
  readonly #settings: () => Settings;
  readonly #tasks = new Set<string>();
  readonly #bodies = new Map<object, number>();
  #bytes = 0;

  constructor(settings: () => Settings) {
    this.#settings = settings;
  }

  /** Counts a new task, or refuses it. A child task is never refused, since that would waste its root's work. */
  async start(task: TaskRecord, _caller: Caller, next: StartTask): Promise<Watch> {
    const { id, parent } = task;
    const { inFlight } = this.#settings().config.limits;
    if (parent === undefined && this.#tasks.size >= inFlight) {
      throw overloaded(`${inFlight} tasks are in flight (limits.inFlight)`);
    }
    this.#tasks.add(id);
    try {
      return await next(task);
    } catch (error) {
      this.released(id);
      throw error;
    }
  }

  committed(task: TaskRecord): void {
    if (this.#isInFlight(task)) this.#tasks.add(task.id);
    else this.#tasks.delete(task.id);
  }

  released(id: string): void {
    this.#tasks.delete(id);
  }

  /** Counts a request's body until `releaseBody`, or refuses it. The only body in flight is never refused. */
  holdBody(request: object, size: number): void {
    if (size <= LIGHT_BYTES) return;
    const { inFlightBytes } = this.#settings().config.limits;
    const others = this.#bytes - (this.#bodies.get(request) ?? 0);
    if (others > 0 && others + size > inFlightBytes) {
      throw overloaded(`the requests in flight would be over ${inFlightBytes} bytes (limits.inFlightBytes)`);
    }
    this.#bodies.set(request, size);
    this.#bytes = others + size;
  }

  releaseBody(request: object): void {
    this.#bytes -= this.#bodies.get(request) ?? 0;
    this.#bodies.delete(request);
  }

  /** A task in an inbox only waits, and so does a pipeline or a fork, whose steps are counted. */
  #isInFlight({ phase, handoff }: TaskRecord): boolean {
    if (phase !== "sent" || !handoff) return false;
    const { isPulled, staysInside } = traitsOf(this.#settings().config.agents.get(handoff.agent));
    return !(isPulled || staysInside);
  }
}

function overloaded(cause: string): WaybillError {
  return new WaybillError("OVERLOADED", `The gateway is overloaded: ${cause}. Try again shortly.`, { retryAfter: 1 });
}
