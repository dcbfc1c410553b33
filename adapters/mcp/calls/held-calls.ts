import { WaybillError } from "../../../protocol/errors.ts";
import { timerDelay } from "../../../protocol/timers.ts";
import type { Interruption, OpenCall } from "./open-call.ts";

export interface HeldCall {
  call: OpenCall;
  interruption: Interruption;
}

/** Legacy calls that wait for an answer. Each occupies its connection, so it is canceled after a timeout. */
export class HeldCalls {
  readonly #calls = new Map<string, HeldCall & { timer: ReturnType<typeof setTimeout> }>();
  readonly #timeout: number;

  constructor(timeout: number) {
    this.#timeout = timerDelay(timeout);
  }

  hold(id: string, held: HeldCall): void {
    this.#calls.set(id, { ...held, timer: setTimeout(() => this.cancel(id), this.#timeout) });
  }

  find(id: string): HeldCall | undefined {
    return this.#calls.get(id);
  }

  take(id: string): HeldCall | undefined {
    const held = this.#calls.get(id);
    clearTimeout(held?.timer);
    this.#calls.delete(id);
    return held;
  }

  cancel(id: string): void {
    this.take(id)?.call.cancel(new WaybillError("CANCELED", "The question will not be answered."));
  }

  close(): void {
    for (const id of this.#calls.keys()) this.cancel(id);
  }
}
