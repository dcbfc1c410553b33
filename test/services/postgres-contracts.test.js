import { describe } from "vitest";
import { PostgresDriver } from "../../adapters/node/postgres/driver.ts";
import { SqlBoard } from "../../adapters/sql/board/board.ts";
import { SqlStore } from "../../adapters/sql/store.ts";
import { boardContract } from "../store/board-contract.js";
import { storeContract } from "../store/contract.js";
import { sharedDocumentsContract } from "../store/documents-contract.js";
import { later } from "../support/cleanup.js";
import { emptyDatabase } from "./support/database.js";

/** Two nodes' drivers, which start together on an empty database. */
async function openDrivers() {
  const url = await emptyDatabase();
  const drivers = await Promise.all([PostgresDriver.open(url), PostgresDriver.open(url)]);
  for (const driver of drivers) later(() => driver.close());
  return drivers;
}

describe("the store, with its calls dealt in turn to two nodes", () => {
  storeContract(async () => {
    const stores = await Promise.all((await openDrivers()).map((driver) => SqlStore.open(driver)));
    let turn = 0;
    const get = (_, name) => {
      const store = stores[turn++ % stores.length];
      return typeof store[name] === "function" ? store[name].bind(store) : store[name];
    };
    return new Proxy({}, { get });
  });
});

describe("the board", () => {
  boardContract(async () => (await openDrivers()).map((driver) => new SqlBoard(driver)));
});

describe("documents", () => {
  sharedDocumentsContract(async () =>
    Promise.all((await openDrivers()).map(async (driver) => (await SqlStore.open(driver)).documents)),
  );
});
