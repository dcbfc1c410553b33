import type { DocumentStore } from "../../../src/io/document-store.ts";
import { SqlDocuments } from "../../sql/documents.ts";
import { migratedDriver } from "../driver.ts";
import { stubOf } from "../objects.ts";
import type { ObjectNamespace, ObjectStorage } from "../runtime.ts";

/** The name of the object that holds the documents of all shards. It is stored, so it can never change. */
export const DOCUMENTS = "registry";

/** The object that holds what all callers share: registered agents, their cards and drift, and the public keys. */
export function documentsObject(storage: ObjectStorage): DocumentStore {
  return new SqlDocuments(migratedDriver(storage));
}

/** The stub through which a shard calls that object. */
export function sharedDocuments(namespace: ObjectNamespace): DocumentStore {
  const { get, list, commit, sweep } = stubOf<DocumentStore>(namespace, DOCUMENTS);
  return { isShared: true, get, list, commit, sweep };
}
