import { cpSync, mkdirSync } from "node:fs";
import { SqliteDriver } from "../../adapters/node/store/sqlite.ts";
import { ServedDriver } from "../../adapters/node/store/upkeep/served-driver.ts";
import { SqlStore } from "../../adapters/sql/store.ts";
import { later, scratchFolder } from "./cleanup.js";

/** The store of a gateway in `directory`, as that opens it. `count` gives a table's rows, and merges nothing. */
export async function servedStore(directory = scratchFolder()) {
  mkdirSync(`${directory}/.waybill`, { recursive: true });
  const [driver, store] = await ServedDriver.open(`${directory}/.waybill/state.db`, () => {}, SqlStore.open);
  later(() => store.close());
  const count = (table) => driver.rows({ sql: `SELECT COUNT(*) AS total FROM ${table}` })[0].total;
  return { store, driver, directory, count };
}

/** A folder with what a kill would leave of a served store now. */
export async function afterKill({ directory }) {
  const copy = scratchFolder();
  cpSync(directory, copy, { recursive: true, filter: (path) => !path.endsWith("-shm") });
  const database = new SqliteDriver(`${copy}/.waybill/state.db`);
  const [{ staged }] = database.rows({ sql: "SELECT COUNT(*) AS staged FROM staging" });
  database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  const pages = database.rows({ sql: "SELECT name, pageno FROM dbstat WHERE pagetype = 'leaf'" });
  await database.close();
  return { directory: copy, staged, leafOf: (table) => pages.findLast(({ name }) => name === table).pageno };
}
