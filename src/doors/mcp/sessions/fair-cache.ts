/** Without a size, an entry weighs 1. It weighs 1 more for each so many characters. */
const CHARACTERS_PER_WEIGHT = 4096;

interface Entry<T> {
  /** It is let go of at once, for the reason that `InFlight` gives. */
  value: T | undefined;
  account: Account;
  weight: number;
  usedAt: number;
}

interface Account {
  caller: string;
  /** The longest unused first. */
  keys: Set<string>;
  weight: number;
}

export interface FairCacheOptions {
  /** The weight of all entries together. Only where each caller has one entry left is it exceeded. */
  capacity: number;
  /** An entry that has gone unused for this many milliseconds is forgotten. */
  idle: number;
  /** Called for an entry that was forgotten to make room. */
  onEvict?(key: string): void;
}

/** A map that callers share. To make room, it forgets the longest unused entry of the caller that has most. */
export class FairCache<T> {
  readonly #options: FairCacheOptions;
  /** The longest unused first. */
  readonly #entries = new Map<string, Entry<T>>();
  readonly #accounts = new Map<string, Account>();
  #weight = 0;

  constructor(options: FairCacheOptions) {
    this.#options = options;
  }

  get(key: string): T | undefined {
    const entry = this.#entries.get(key);
    if (!entry || this.#hasExpired(entry)) return undefined;
    entry.usedAt = Date.now();
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    entry.account.keys.delete(key);
    entry.account.keys.add(key);
    return entry.value;
  }

  /** `size` is in characters. */
  set(key: string, value: T, { caller, size = 0 }: { caller: string; size?: number }): void {
    this.delete(key);
    const account = this.#accounts.get(caller) ?? { caller, keys: new Set(), weight: 0 };
    const weight = 1 + Math.floor(size / CHARACTERS_PER_WEIGHT);
    this.#accounts.set(caller, account);
    this.#entries.set(key, { value, account, weight, usedAt: Date.now() });
    account.keys.add(key);
    account.weight += weight;
    this.#weight += weight;
    this.#makeRoom();
  }

  delete(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    const { account, weight } = entry;
    entry.value = undefined;
    this.#entries.delete(key);
    account.keys.delete(key);
    account.weight -= weight;
    this.#weight -= weight;
    if (account.keys.size === 0) this.#accounts.delete(account.caller);
  }

  #makeRoom(): void {
    for (const [key, entry] of this.#entries) {
      if (!this.#hasExpired(entry)) break;
      this.delete(key);
    }
    while (this.#weight > this.#options.capacity) {
      const [key] = this.#heaviest()?.keys ?? [];
      if (key === undefined) return;
      this.delete(key);
      this.#options.onEvict?.(key);
    }
  }

  /** Leaves out the callers that have only one entry. */
  #heaviest(): Account | undefined {
    let heaviest: Account | undefined;
    for (const account of this.#accounts.values()) {
      if (account.keys.size > 1 && account.weight > (heaviest?.weight ?? 0)) heaviest = account;
    }
    return heaviest;
  }

  #hasExpired({ usedAt }: Entry<T>): boolean {
    return Date.now() - usedAt > this.#options.idle;
  }
}
