/** A batch waits for no more turns of the event loop than this, nor for more members. */
const MAX_TURNS = 8;
const MAX_MEMBERS = 64;
/** How much of the size that is expected carries over from one batch to the next. */
const MEMORY = 0.8;
/** As shares of that size: with fewer members a batch lingers, and with enough it stops. */
const FEW = 0.5;
const ENOUGH = 0.8;

/**
 * Lets calls go on together. A call runs more code than a processor's caches hold. Those that are released at once take
 * each step one after another, since promises run in turn, and so all but the first find its code loaded.
 *
 * A batch leaves after the first turn of the event loop that brings no new member, so a lone call waits for no timer.
 * Under load, one that has under half the members of those before it lingers for the rest.
 */
export class MicroBatch {
  readonly #lingerMs: number;
  #leaving: Promise<void> | undefined;
  #leave = () => {};
  #size = 0;
  #expected = 0;
  #timer: NodeJS.Timeout | undefined;

  /** By default it lingers for the least that a timer can wait. */
  constructor({ lingerMs = 1 } = {}) {
    this.#lingerMs = lingerMs;
  }

  /** Resolves after a turn of the event loop at the soonest, for all members alike. */
  join(): Promise<void> {
    this.#size++;
    if (this.#timer && this.#size >= this.#expected * ENOUGH) {
      clearTimeout(this.#timer);
      this.#timer = undefined;
      this.#gather(0, 0);
    }
    this.#leaving ??= new Promise((resolve) => {
      this.#leave = resolve;
      this.#gather(0, 0);
    });
    return this.#leaving;
  }

  #gather(seen: number, turns: number): void {
    const size = this.#size;
    const isGrowing = size > seen && size < MAX_MEMBERS && turns < MAX_TURNS;
    if (turns === 0 || isGrowing) setImmediate(() => this.#gather(size, turns + 1));
    else if (size < this.#expected * FEW) this.#timer = setTimeout(() => this.#giveUp(size), this.#lingerMs);
    else this.#release();
  }

  /** If nobody came, the load is over, and the next need not wait. */
  #giveUp(seen: number): void {
    if (this.#size === seen) this.#expected = 0;
    this.#timer = undefined;
    this.#release();
  }

  #release(): void {
    this.#expected = Math.min(MAX_MEMBERS, Math.max(this.#size, this.#expected * MEMORY));
    this.#size = 0;
    this.#leaving = undefined;
    this.#leave();
  }
}
