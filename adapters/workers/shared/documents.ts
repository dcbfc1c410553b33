import { gatewayIdOf } from "../../../src/agents/via.ts";
import type { Shelf, Store } from "../../../src/tasks/store.ts";
import { SqlStore } from "../../sql/store.ts";
import { ObjectDriver } from "../driver.ts";
import { stubOf } from "../objects.ts";
import type { ObjectNamespace, ObjectStorage } from "../runtime.ts";

export const REGISTRY = "registry";

/** The object that holds what all callers share: registered agents, their cards and drift, and the public keys. */
export class DocumentsObject {
  readonly #store: Promise<Store>;

  constructor(storage: ObjectStorage) {
    this.#store = SqlStore.open(new ObjectDriver(storage)).then(async (store) => {
      // Made here, since shards that start together would each make one.
      await gatewayIdOf(store);
      return store;
    });
  }

  async get(kind: string, key: string): Promise<unknown> {
    return (await this.#store).shelf(kind).get(key);
  }

  async all(kind: string): Promise<[string, unknown][]> {
    return [...(await (await this.#store).shelf(kind).all())];
  }

  async put(kind: string, key: string, value: unknown): Promise<void> {
    await (await this.#store).shelf(kind).put(key, value);
  }

  async delete(kind: string, key: string): Promise<void> {
    await (await this.#store).shelf(kind).delete(key);
  }
}

export function sharedShelf<T>(namespace: ObjectNamespace, kind: string): Shelf<T> {
  const registry = stubOf<DocumentsObject>(namespace, REGISTRY);
  return {
    get: async (key) => (await registry.get(kind, key)) as T | undefined,
    all: async () => new Map((await registry.all(kind)) as [string, T][]),
    put: (key, value) => registry.put(kind, key, value),
    delete: (key) => registry.delete(kind, key),
  };
}
