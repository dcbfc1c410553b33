import { resolve } from "node:path";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import type { Environment } from "../../src/config/read.ts";
import type { Config } from "../../src/config/schema.ts";
import type { Keys } from "../../src/keys/keyring.ts";
import type { Store } from "../../src/tasks/store.ts";
import { SqlStore } from "../sql/store.ts";
import { findKeys, keyFileOf } from "./key-file.ts";
import { IN_MEMORY, SqliteDriver } from "./sqlite.ts";

export function databasePath(config: Pick<Config, "store">, directory: string): string {
  const location = config.store.slice("sqlite:".length);
  return location === IN_MEMORY ? location : resolve(directory, location);
}

/** Opens the store and finds its keys. It takes no serving lock, so a command can run beside a gateway. */
export async function openRecords(
  config: Pick<Config, "store">,
  directory: string,
  env: Environment = process.env,
): Promise<{ store: Store; keys: Keys }> {
  const path = databasePath(config, directory);
  let driver: SqliteDriver | undefined;
  try {
    driver = new SqliteDriver(path);
    return { store: await SqlStore.open(driver), keys: await findKeys(env, keyFileOf(path)) };
  } catch (error) {
    await driver?.close();
    throw unusableStore(path, error);
  }
}

export function unusableStore(path: string, error: unknown): WaybillError {
  if (error instanceof WaybillError) return error;
  const message = `The store at ${path} can't be used: ${messageOf(error)}. Set store to a path that is writable.`;
  return new WaybillError("STORE_UNAVAILABLE", message, { cause: error });
}
