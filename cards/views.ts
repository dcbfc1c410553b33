import type { Catalog } from "./catalog.ts";

/** Keeps what was lately made of a catalog, such as one caller's list, until the catalog is swapped. */
export class Views<T> {
  readonly #most: number;
  /** In the order of their last use. */
  readonly #kept = new WeakMap<Catalog, Map<string, T>>();

  constructor(most: number) {
    this.#most = most;
  }

  /** `facts` are all that `make` depends on beside the catalog and the settings, which change only with it. */
  of(catalog: Catalog, facts: readonly (string | boolean | undefined)[], make: () => T): T {
    const key = JSON.stringify(facts);
    const kept = this.#kept.get(catalog) ?? new Map<string, T>();
    const view = kept.get(key) ?? make();
    kept.delete(key);
    const [oldest] = kept.keys();
    if (oldest !== undefined && kept.size >= this.#most) kept.delete(oldest);
    this.#kept.set(catalog, kept.set(key, view));
    return view;
  }
}
