import { hasCode, messageOf } from "../../../../protocol/errors.ts";
import type { Log } from "../../../../src/io/log.ts";
import type { StoreHealth } from "../../../../src/tasks/store.ts";
import type { Statement } from "../../../sql/driver.ts";
import { SqliteDriver } from "../sqlite.ts";
import { isDiskFull } from "../sqlite-errors.ts";
import { MERGE_NOW, StagingIndex } from "../staging-index.ts";
import { Checkpoints } from "./checkpoints.ts";
import { Damage } from "./damage.ts";
import { isRescueUnfinished, rescue } from "./rescue.ts";
import { diskOf, Reserve, sizeOf } from "./reserve.ts";
import { Space } from "./space.ts";
import { Vacuum } from "./vacuum.ts";

const ROUND_MS = 1000;
/** Between two steps of a vacuum, for the calls that are waiting. */
const STEP_PAUSE_MS = 10;
/** A log that has to grow again is slower to sync, so it is not emptied after every deletion. */
const MIN_ERASE_PAUSE_MS = 3000;
/** For the log's index and a migration. */
const START_BYTES = 2 ** 20;

/** The SQLite file of a serving gateway, which looks after itself: its staged rows, room, deleted text and damage. */
export class ServedDriver extends SqliteDriver {
  readonly #reserve: Reserve;
  readonly #log: Log;
  readonly #checkpoints: Checkpoints;
  readonly #space: Space;
  readonly #vacuum: Vacuum;
  readonly #damage: Damage;
  /** Undefined when it has to be read again: at the start, and after a failed commit or a rebuild. */
  #stagingIndex: StagingIndex | undefined;
  #timer: NodeJS.Timeout | undefined;
  #eraseAt = 0;
  #problem: string | undefined;

  /** The caller holds the store's lock. `prepare` makes the writes without which it can't serve, even on a full disk. */
  static async open<T>(
    path: string,
    log: Log,
    prepare: (driver: ServedDriver) => Promise<T>,
  ): Promise<[ServedDriver, T]> {
    if (isRescueUnfinished(path) || diskOf(path).free < sizeOf(`${path}-wal`) + START_BYTES) {
      new Reserve(path).release();
      rescue(path);
    }
    const driver = new ServedDriver(path, log);
    try {
      const prepared = await prepare(driver);
      await driver.#start();
      return [driver, prepared];
    } catch (error) {
      await driver.close();
      throw error;
    }
  }

  private constructor(path: string, log: Log) {
    super(path);
    this.#log = log;
    this.#reserve = new Reserve(path);
    this.#checkpoints = new Checkpoints(this, path);
    const parts = { database: this, path, checkpoints: this.#checkpoints, log };
    this.#space = new Space(parts);
    this.#vacuum = new Vacuum(parts);
    this.#damage = new Damage(parts);
    this.exec(`PRAGMA journal_size_limit = ${2 * this.#space.room.logLimit}`);
  }

  /** Merging needs room that a write has not claimed, so a disk that is nearly full gets none to do. */
  get isStaging(): boolean {
    return this.#space.isRoomy;
  }

  health(): StoreHealth {
    return { isFull: this.#space.isFull, isDamaged: this.#damage.isReported, freeBytes: this.#space.room.free };
  }

  override async query<Row>(statement: Statement): Promise<Row[]> {
    let isSkippable = false;
    const read = () => {
      if (this.#staging.hides(statement)) this.#merge();
      // Damage that stops a merge is in the way of every new task, whichever statement meets it.
      isSkippable = statement.isSkippable === true;
      return this.rows<Row>(statement);
    };
    try {
      return read();
    } catch (error) {
      await this.#overcome(error, { isSkippable });
      return read();
    }
  }

  override batch(statements: Statement[]): Promise<void> {
    return super.batch(statements).catch(async (error: unknown) => {
      await this.#overcome(error, { isSkippable: statements.every(({ isSkippable }) => isSkippable) });
      return this.batch(statements);
    });
  }

  override async close(): Promise<void> {
    clearTimeout(this.#timer);
    await this.#damage.close();
    this.#chore(() => this.#merge());
    await super.close();
    this.#checkpoints.close();
  }

  protected override lastCheckpoint(): void {
    this.#checkpoints.truncate();
  }

  protected override commit(statements: Statement[]): void {
    if (this.#damage.rebuilding) throw REBUILDING;
    if (this.#timer) this.#space.claim(bytesOf(statements), { isNewTask: statements.some(({ admits }) => admits) });
    this.#commitWithMerges(statements);
    this.#chore(() => this.#boundLog());
  }

  protected override commitAlone(statements: Statement[]): void {
    try {
      this.commit(statements);
    } catch (error) {
      const isFull = isDiskFull(error);
      if ((isFull || hasCode(error, "STORE_UNAVAILABLE")) && statements.some(({ mayUseReserve }) => mayUseReserve))
        this.#commitWithReserve(statements);
      else if (!isFull) throw error;
      else {
        this.#space.emptyLog();
        this.commit(statements);
      }
    }
  }

  get #staging(): StagingIndex {
    this.#stagingIndex ??= new StagingIndex((statement) => this.rows(statement));
    return this.#stagingIndex;
  }

  #merge(): void {
    if (!this.#staging.isEmpty) this.commitAlone([MERGE_NOW]);
  }

  #commitWithMerges(statements: Statement[]): void {
    try {
      super.commit(this.#staging.withMerges(statements));
    } catch (error) {
      this.#stagingIndex = undefined;
      throw error;
    }
  }

  /** Resolves once what has failed may be tried again. */
  async #overcome(error: unknown, statement: { isSkippable: boolean }): Promise<void> {
    if (error === REBUILDING) await this.#damage.rebuilding;
    else await this.#damage.overcome(error, statement);
    this.#stagingIndex = undefined;
  }

  #commitWithReserve(statements: Statement[]): void {
    this.#space.withReserve(() => {
      try {
        this.#commitWithMerges(statements);
      } catch (error) {
        if (!isDiskFull(error)) throw error;
        // There is no room to overwrite so large a row. Its pages are only unlinked, and then cut off the file.
        this.#vacuum.isWanted = true;
        this.exec("PRAGMA secure_delete = FAST");
        try {
          this.#commitWithMerges(statements);
        } finally {
          this.exec("PRAGMA secure_delete = ON");
        }
      }
    });
  }

  #boundLog(): void {
    const checkpoints = this.#checkpoints;
    if (checkpoints.loggedBytes >= this.#space.room.logLimit) this.#withRoom(() => checkpoints.run());
  }

  #withRoom(work: () => void): void {
    try {
      work();
    } catch (error) {
      if (!isDiskFull(error)) throw error;
      this.#space.withReserve(work);
    }
  }

  async #start(): Promise<void> {
    // The process before may have died between a deletion and its erasure.
    this.hasDeleted = true;
    await Promise.race([this.#damage.watch(Date.now()), new Promise(setImmediate)]);
    this.#chore(() => this.#rewriteIfDue());
    this.#round();
  }

  #round(): void {
    const now = Date.now();
    let pause = ROUND_MS;
    this.#chore(() => {
      void this.#damage.watch(now);
      const room = this.#space.measure();
      if (this.#damage.rebuilding) return;
      this.#chore(() => this.#merge());
      if (this.hasDeleted && now >= this.#eraseAt) {
        this.#eraseAt = now + MIN_ERASE_PAUSE_MS;
        this.#withRoom(() => (this.hasDeleted = !this.#checkpoints.truncate()));
      }
      this.#rewriteIfDue();
      if (!this.#vacuum.isDue(room)) return;
      this.#withRoom(() => this.#vacuum.step());
      // The file gets shorter at the next checkpoint.
      this.hasDeleted = true;
      this.#boundLog();
      pause = STEP_PAUSE_MS;
    });
    this.#timer = setTimeout(() => this.#round(), pause).unref();
  }

  #rewriteIfDue(): void {
    const { room } = this.#space;
    if (!this.#vacuum.isRewriteDue(room, { spare: this.#reserve.bytes, isServing: this.#timer !== undefined })) return;
    this.#space.withReserve(() => this.#vacuum.rewrite(room));
  }

  /** No call depends on a chore, so its failure is only logged, and once. */
  #chore(work: () => void): void {
    try {
      work();
    } catch (error) {
      const problem = messageOf(error);
      if (hasCode(error, "STORE_DAMAGED")) this.#damage.found(messageOf(error.cause));
      else if (problem !== this.#problem) this.#log("warn", `The store's upkeep is delayed: ${problem}`);
      this.#problem = problem;
    }
  }
}

/** Sends a batch back to wait. */
const REBUILDING = new Error("The store is being rebuilt.");

function bytesOf(statements: Statement[]): number {
  let bytes = 0;
  for (const { params = [] } of statements) {
    for (const value of params) if (typeof value === "string") bytes += Buffer.byteLength(value);
  }
  return bytes;
}
