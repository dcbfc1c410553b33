export interface BreakerPolicy {
  /** How many failures in a row trip the breaker. */
  failures: number;
  /** How long a tripped breaker lets nothing through, in milliseconds. */
  cooldown: number;
}

/** Trips after some failures in a row. After each cooldown it lets one attempt through, and a success resets it. */
export class CircuitBreaker {
  #failures = 0;
  #openUntil = 0;

  /** The failures since the last success. */
  get failures(): number {
    return this.#failures;
  }

  /** True from the failure that trips it until the next success, during trial attempts too. */
  get isTripped(): boolean {
    return this.#openUntil > 0;
  }

  admits(now: number): boolean {
    return this.#openUntil <= now;
  }

  /** Notes that an attempt begins. If it is a trial, no other is admitted for another cooldown. */
  attempted({ cooldown }: Pick<BreakerPolicy, "cooldown">, now: number): void {
    if (this.isTripped) this.#openUntil = now + cooldown;
  }

  failed({ failures, cooldown }: BreakerPolicy, now: number): void {
    this.#openUntil = ++this.#failures >= failures ? now + cooldown : 0;
  }

  succeeded(): void {
    this.#failures = 0;
    this.#openUntil = 0;
  }
}
