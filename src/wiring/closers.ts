/** What must be closed, in the reverse order of its opening. */
export class Closers {
  readonly #closers: (() => unknown)[] = [];

  add(...closers: (() => unknown)[]): void {
    this.#closers.push(...closers);
  }

  /** Runs every closer, even after one has failed, and then throws the first failure. */
  async close(): Promise<void> {
    const failures: unknown[] = [];
    for (const closer of this.#closers.splice(0).reverse()) {
      try {
        await closer();
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length > 0) throw failures[0];
  }
}
