import { describe, expect, test } from "vitest";
import { SqliteDriver } from "../../adapters/node/store/sqlite.ts";
import { SqlStore } from "../../adapters/sql/store.ts";
import { collection, Documents } from "../../src/io/documents.ts";
import { later, scratchFolder } from "../support/cleanup.js";
import { storeContract } from "./contract.js";
import { documentsContract } from "./documents-contract.js";

async function open(driver = new SqliteDriver(`${scratchFolder()}/state.db`)) {
  const store = await SqlStore.open(driver);
  later(() => store.close());
  return store;
}

storeContract(open);

describe("documents", () => {
  documentsContract(async () => [(await open()).documents]);

  test("a process that has the store to itself writes no revisions", async () => {
    const driver = new SqliteDriver(":memory:");
    const documents = new Documents((await open(driver)).documents);
    await documents.update(collection("watched", { isWatched: true }), "key", () => 1);
    expect(await driver.query({ sql: "SELECT kind FROM shelves" })).toEqual([{ kind: "watched" }]);
  });
});
