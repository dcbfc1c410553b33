import { inject } from "vitest";
import { PostgresDriver } from "../../../adapters/node/postgres/driver.ts";
import { adoptKeys } from "../../../adapters/node/store/key-check.ts";
import { generateKeys } from "../../../src/auth/keys/keyring.ts";
import { newDatabase } from "./postgres.js";

/** The URL of a new, empty database on the project's server. */
export function emptyDatabase() {
  return newDatabase(inject("postgres"));
}

/** What the nodes of one new gateway share: `store` for their settings, and `env` with their keys. */
export async function sharedStore() {
  return { store: await emptyDatabase(), env: await generateKeys() };
}

const stores = new Map();

/** What a gateway's directory would hold on SQLite: one store, and keys which those in `env` replace. */
export async function storeIn(directory, env) {
  if (!stores.has(directory)) stores.set(directory, await sharedStore());
  const kept = stores.get(directory);
  if (!env.WAYBILL_SIGNING_KEY) return { ...kept, env: { ...env, ...kept.env } };
  const driver = await PostgresDriver.open(kept.store);
  await adoptKeys(driver, env).finally(() => driver.close());
  return { ...kept, env };
}
