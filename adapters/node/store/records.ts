import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf, WaybillError } from "../../../protocol/errors.ts";
import type { Keys } from "../../../src/auth/keys/keyring.ts";
import type { Environment } from "../../../src/config/file/read.ts";
import { type Config, isPostgres } from "../../../src/config/schema.ts";
import { Documents } from "../../../src/io/documents.ts";
import type { Store } from "../../../src/platform.ts";
import { SqlDocuments } from "../../sql/documents.ts";
import type { Driver } from "../../sql/driver.ts";
import { migrate } from "../../sql/migrations.ts";
import { SqlStore } from "../../sql/store.ts";
import { checkKeys } from "./key-check.ts";
import { environmentKeys, findKeys, keyFileOf } from "./key-file.ts";
import { IN_MEMORY, SqliteDriver } from "./sqlite.ts";

type Located = Pick<Config, "store">;

/** A store as messages name it: the path of its file, or its URL without the login and the query. */
export function placeOf({ store }: Located, directory: string): string {
  if (isPostgres(store)) {
    const { protocol, host, pathname } = new URL(store);
    return `${protocol}//${host}${pathname}`;
  }
  const location = store.slice("sqlite:".length);
  return location === IN_MEMORY ? location : resolve(directory, location);
}

/** Whether there may be records to read. Opening a file that is missing would make it. */
export function mayExist(config: Located, directory: string): boolean {
  return isPostgres(config.store) || existsSync(placeOf(config, directory));
}

/** Opens a database and brings it up to date. It takes no serving lock, so a command can run beside a gateway. */
export async function openDriver(config: Located, directory: string): Promise<Driver> {
  let driver: Driver | undefined;
  try {
    if (isPostgres(config.store))
      return await (await import("../postgres/driver.ts")).PostgresDriver.open(config.store);
    driver = new SqliteDriver(placeOf(config, directory));
    await migrate(driver);
    return driver;
  } catch (error) {
    await driver?.close();
    throw unusableStore(config, directory, error);
  }
}

/** Opens a store's documents for the length of `use`. */
export async function withDocuments<T>(
  config: Located,
  directory: string,
  use: (documents: Documents, driver: Driver) => Promise<T>,
): Promise<T> {
  const driver = await openDriver(config, directory);
  return use(new Documents(new SqlDocuments(driver)), driver).finally(() => driver.close());
}

/** Opens the store and finds its keys, for a caller that will sign or lock with them. */
export async function openRecords(
  config: Located,
  directory: string,
  env: Environment = process.env,
): Promise<{ store: Store; keys: Keys }> {
  const given = isPostgres(config.store) ? environmentKeys(env) : undefined;
  const driver = await openDriver(config, directory);
  try {
    if (given) await checkKeys(driver, given);
    return { store: await SqlStore.open(driver), keys: await keysOf(config, directory, env) };
  } catch (error) {
    await driver.close();
    throw unusableStore(config, directory, error);
  }
}

export async function keysOf(config: Located, directory: string, env: Environment = process.env): Promise<Keys> {
  return isPostgres(config.store) ? environmentKeys(env) : findKeys(env, keyFileOf(placeOf(config, directory)));
}

export function unusableStore(config: Located, directory: string, error: unknown): WaybillError {
  if (error instanceof WaybillError) return error;
  const advice = isPostgres(config.store)
    ? "Check that the server is up, and the URL's login, database and sslmode."
    : "Set store to a path that is writable.";
  const message = `The store at ${placeOf(config, directory)} can't be used: ${messageOf(error)}. ${advice}`;
  return new WaybillError("STORE_UNAVAILABLE", message, { cause: error });
}
