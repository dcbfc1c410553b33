/** What a PostgreSQL server has done, by its own statistics. */
import { readFileSync } from "node:fs";
import pg from "pg";

export const SERVER_SETTINGS = { shared_preload_libraries: "pg_stat_statements" };
const MS_PER_TICK = 10;

/**
 * Only a transaction that writes takes an id. So does one that notifies, but it does not wait for the disk, and is
 * counted apart.
 */
const COUNTS = `SELECT
    SUM(calls) FILTER (WHERE query !~ '^(BEGIN|COMMIT|ROLLBACK)|pg_notify|pg_stat_') AS queries,
    COALESCE(SUM(calls) FILTER (WHERE query ~ '^SELECT pg_notify'), 0) AS notifies,
    CAST(pg_snapshot_xmax(pg_current_snapshot()) AS TEXT) AS transactions,
    pg_current_wal_insert_lsn() - '0/0' AS "walBytes",
    pg_database_size(current_database()) AS "diskBytes"
  FROM pg_stat_statements`;

/** The fields of /proc/PID/stat from the third on; see proc(5). */
const statOf = (pid) => readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ").map(Number);

/** The processes' own time, and that of their children which have ended. */
function cpuMsOf(pids) {
  const ticks = pids.flatMap((pid) => statOf(pid).slice(11, 15));
  return MS_PER_TICK * ticks.reduce((sum, each) => sum + each, 0);
}

/** `read()` gives running totals. The server must be on this machine. */
export async function openMeter(url) {
  if (process.platform !== "linux") throw new Error("The database's CPU time is read from /proc: run this on Linux.");
  const client = new pg.Client(url);
  await client.connect();
  await client.query("CREATE EXTENSION pg_stat_statements");
  const [, postmaster] = statOf(client.processID);

  async function read() {
    const [counts] = (await client.query(COUNTS)).rows;
    const { rows } = await client.query("SELECT pid FROM pg_stat_activity");
    const { transactions, ...totals } = Object.fromEntries(
      Object.entries(counts).map(([name, n]) => [name, Number(n)]),
    );
    const databaseMs = cpuMsOf([postmaster, ...rows.map(({ pid }) => pid)]);
    return { ...totals, commits: transactions - totals.notifies, databaseMs };
  }
  // A process may end between the list and the look at it.
  return { read: () => read().catch(read), close: () => client.end() };
}
