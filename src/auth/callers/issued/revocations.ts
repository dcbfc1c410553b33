import { MAX_TOKEN_MS } from "../../../config/sections/access.ts";
import type { Documents } from "../../../io/documents.ts";
import { expiringCollection } from "../../../io/documents.ts";
import { Listeners } from "../../../io/in-flight.ts";

/** The keys and logins that were revoked lately. It outlasts every token, and every cached copy of a key. */
const REVOKED = expiringCollection<{ until: number }>("revoked-login", { isWatched: true, isEssential: true });

/** Covers the clocks of other nodes, and a token that was issued while its login was revoked. */
const MARGIN_MS = 5 * 60_000;

/** Tells every process at once that a key or a login is revoked, so that a request needs no lookup to know. */
export class Revocations {
  readonly #documents: Documents;
  readonly #until = new Map<string, number>();
  readonly #listeners = new Listeners();

  private constructor(documents: Documents) {
    this.#documents = documents;
  }

  static async open(documents: Documents): Promise<Revocations> {
    const revocations = new Revocations(documents);
    const sync = async () => revocations.#note(await documents.all(REVOKED));
    documents.onChange(REVOKED, sync);
    await sync();
    return revocations;
  }

  has(id: string): boolean {
    return this.#until.has(id);
  }

  async add(id: string): Promise<void> {
    const revocation = { until: Date.now() + MAX_TOKEN_MS + MARGIN_MS };
    await this.#documents.put(REVOKED, id, revocation);
    this.#note(new Map([[id, revocation]]));
    await this.#documents.announce(REVOKED);
  }

  /** Calls the listener after each revocation. Returns a function that unsubscribes. */
  onChange(listener: () => void): () => void {
    return this.#listeners.add(listener);
  }

  #note(revoked: ReadonlyMap<string, { until: number }>): void {
    for (const [id, until] of this.#until) if (until < Date.now()) this.#until.delete(id);
    const before = this.#until.size;
    for (const [id, { until }] of revoked) this.#until.set(id, until);
    if (this.#until.size > before) this.#listeners.notify();
  }
}
