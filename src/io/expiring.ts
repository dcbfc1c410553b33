import { sha256 } from "../../protocol/encoding.ts";
import { BRIEF, type Ledgers, revise, type Shelves } from "./documents.ts";
import type { Locked, Vault } from "./vault.ts";

interface Note<T> {
  until: number;
  value: Locked<T>;
}

export interface NotesOptions {
  store: Shelves & { ledgers?: Ledgers };
  vault: Vault;
  kind: string;
  /** How long a note lasts after its latest change, in milliseconds. */
  life: number;
}

/** What a client told one node and the others must know. It is locked, and may be abandoned. */
export class Notes<T> {
  readonly #options: NotesOptions;
  readonly #kind: string;

  constructor(options: NotesOptions) {
    this.#options = options;
    this.#kind = BRIEF + options.kind;
  }

  async get(key: string): Promise<T | undefined> {
    return this.#read(this.#options.store, await sha256(key));
  }

  /** No change is lost to another node's. `change` may run more than once. */
  async update(key: string, change: (value: T | undefined) => T): Promise<T> {
    const { store, vault, life } = this.#options;
    const name = await sha256(key);
    return revise(store, `${this.#kind}/${name}`, async (shelves) => {
      const next = change(await this.#read(shelves, name));
      await shelves.shelf<Note<T>>(this.#kind).put(name, { until: Date.now() + life, value: await vault.lock(next) });
      return next;
    });
  }

  async delete(key: string): Promise<void> {
    await this.#options.store.shelf(this.#kind).delete(await sha256(key));
  }

  async #read(shelves: Shelves, name: string): Promise<T | undefined> {
    const note = await shelves.shelf<Note<T>>(this.#kind).get(name);
    return note && this.#options.vault.unlock(note.value);
  }
}
