import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { Command } from "commander";
import { hasCode, messageOf, WaybillError } from "../../../protocol/errors.ts";
import { check } from "../../../protocol/json.ts";
import { configShape, isPostgres } from "../../../src/config/schema.ts";
import { backUpPostgres, backUpSqlite } from "../copying/backup.ts";
import type { CopyProgress } from "../copying/tables.ts";
import { existingKeys } from "../store/key-file.ts";
import { mayExist, openDriver, placeOf } from "../store/records.ts";
import { lockDatabase } from "../store/sqlite.ts";
import { findStore, type StoreFlags, withStoreFlags } from "./local-store.ts";
import { withManual } from "./manual.ts";
import { print, printJson } from "./output.ts";

const REPORT_MS = 2000;
const KEYS = "WAYBILL_SIGNING_KEY and WAYBILL_VAULT_KEY";

export const store = new Command("store").description("back up the store, or move it to PostgreSQL");

withManual(store.command("copy"), {
  examples: ["waybill store copy sqlite:.waybill/state.db postgres://waybill@db.example.com/waybill"],
  exits: { 0: "copied and checked", 1: "not copied" },
})
  .description("copy a SQLite store that no gateway is serving into an empty PostgreSQL database, and check it")
  .argument("<from>", "sqlite:PATH")
  .argument("<to>", "postgres://USER@HOST/DATABASE, with the password in it or in PGPASSWORD")
  .option("--json", "print JSON")
  .action(async (from: string, to: string, flags: { json?: boolean }) => {
    const [source, target] = [storeNamed(from, "FROM"), storeNamed(to, "TO")];
    if (isPostgres(source.store) || !isPostgres(target.store)) {
      const advice = "For the other way, use: waybill store backup";
      throw new WaybillError("INVALID_PARAMS", `The copy goes from sqlite:PATH to postgres://…. ${advice}`);
    }
    const [path, place] = [existingPlace(source, "."), placeOf(target, ".")];
    const { copyStore } = await import("../copying/copy.ts");
    const rows = await failing(`The copy to ${place} failed, and may be run again`, async () => {
      const unlock = lockSource(path);
      const driver = await openDriver(source, ".");
      const keys = existingKeys(process.env, `${path}.keys`);
      return copyStore(driver, target.store, { keys, report: reporter() }).finally(() => driver.close().then(unlock));
    });
    if (flags.json) return printJson({ from: path, to: place, rows });
    print(`Copied ${rows} rows to ${place}. Each table's count and digest match.`);
    print(`Set store to that URL, and give every node the same ${KEYS} as before: ${whereKeysAre(path)}.`);
    print(`Serve ${path} no more, or its tasks run twice.`);
  });

withManual(withStoreFlags(store.command("backup")), {
  examples: ["waybill store backup monday.db"],
  exits: { 0: "saved", 1: "not saved" },
})
  .description("save one moment of the store as a SQLite file, while gateways serve")
  .argument("<file>", "the new file")
  .option("--json", "print JSON")
  .action(async (name: string, flags: StoreFlags & { json?: boolean }) => {
    const { config, directory } = findStore(flags);
    const [place, file] = [existingPlace(config, directory), resolve(name.replace(/^sqlite:/, ""))];
    await failing(`The backup of ${place} failed`, () =>
      isPostgres(config.store) ? backUpPostgres(config.store, file, reporter()) : backUpSqlite(place, file),
    );
    if (flags.json) return printJson({ store: place, file });
    print(`Saved ${place} as ${file}. Serve it as sqlite:${file}, or load it with: waybill store copy`);
    print(`It holds no keys, and needs the same ${KEYS}: ${whereKeysAre(place)}. Keep a copy of them apart.`);
  });

/** A bare path is a SQLite file. */
function storeNamed(given: string, name: string): { store: string } {
  const store = /^(sqlite:|\w+:\/\/)/.test(given) || /[@=]/.test(given) ? given : `sqlite:${given}`;
  return { store: check(configShape.shape.store, store, "INVALID_PARAMS", name) };
}

function existingPlace(config: { store: string }, directory: string): string {
  const place = placeOf(config, directory);
  if (mayExist(config, directory)) return place;
  throw new WaybillError("INVALID_PARAMS", `There is no store at ${place}.`);
}

function lockSource(path: string): () => void {
  try {
    return lockDatabase(path);
  } catch (error) {
    if (!hasCode(error, "STORE_IN_USE")) throw error;
    throw new WaybillError("STORE_IN_USE", `A gateway is serving ${path}. Stop it first, or its next writes are lost.`);
  }
}

function whereKeysAre(place: string): string {
  return existsSync(`${place}.keys`) ? `they are in ${place}.keys` : "they are in the gateway's environment";
}

function failing<T>(what: string, work: () => Promise<T>): Promise<T> {
  return work().catch((error: unknown) => {
    if (error instanceof WaybillError) throw error;
    throw new WaybillError("STORE_UNAVAILABLE", `${what}: ${messageOf(error)}.`, { cause: error });
  });
}

/** A line for each table that has rows, and more while a large one is under way. */
function reporter(): (progress: CopyProgress) => void {
  let last = Date.now();
  return ({ table, step, rows, total }) => {
    if (step === "done" ? total === 0 : Date.now() - last < REPORT_MS) return;
    last = Date.now();
    console.error(
      `  ${table.padEnd(16)} ${step === "done" ? `${total} rows, checked` : `${step} ${rows} of ${total}`}`,
    );
  };
}
