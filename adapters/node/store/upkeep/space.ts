import { WaybillError } from "../../../../protocol/errors.ts";
import { formatSize } from "../../../../src/config/units.ts";
import type { Log } from "../../../../src/io/log.ts";
import { diskFull, NO_ROOM } from "../../../../src/tasks/engine/outage.ts";
import type { SqliteDriver } from "../sqlite.ts";
import { isDiskFull } from "../sqlite-errors.ts";
import type { Checkpoints } from "./checkpoints.ts";
import { Reserve } from "./reserve.ts";
import { describeRoom, type Room, roomOf, warningLevels } from "./room.ts";

/** What a commit may write beside its values: the pages of indexes, and of neighboring rows. */
const COMMIT_BYTES = 128 * 1024;
/** The disk is measured again after this many bytes at the latest, since other programs write to it too. */
const MAX_UNMEASURED_BYTES = 32 * 2 ** 20;
/** So that the gateway doesn't flap, it takes new tasks again only with this many headrooms, and after this long. */
const RESUME_AT = 1.75;
const MIN_FULL_MS = 5000;
/** With this many headrooms free, a write that nobody has claimed room for still fits. */
const ROOMY_AT = 2;
/** A warning is given again only after the room has been this much over its level. */
const REARM_AT = 1.5;

interface SpaceOptions {
  database: SqliteDriver;
  path: string;
  checkpoints: Checkpoints;
  log: Log;
}

/** Decides which writes a filling disk still takes: first new tasks are refused, then all but deletions. */
export class Space {
  /** As it was last measured. */
  room: Room;
  isFull = false;
  readonly #options: SpaceOptions;
  readonly #reserve: Reserve;
  /** What may be written before the disk is measured again. So a call on a roomy disk pays for no measuring. */
  #allowance = 0;
  #warnings = 0;
  #fullAt = 0;

  constructor(options: SpaceOptions) {
    this.#options = options;
    this.#reserve = new Reserve(options.path);
    this.room = roomOf(options.database, options.path);
  }

  get isRoomy(): boolean {
    return this.room.free >= this.room.headroom * ROOMY_AT;
  }

  /** Measures the disk, takes back what it can of the reserve, and logs what has changed. */
  measure(): Room {
    const { database, path } = this.#options;
    let room = roomOf(database, path);
    const kept = this.#reserve.bytes;
    if (kept < room.reserve) {
      // The unused pages of a file that can't shrink are of no use without room for a log.
      this.#reserve.fill(Math.min(room.reserve, kept + room.writable - room.logLimit));
      room = roomOf(database, path);
    }
    this.room = room;
    this.#allowance = Math.min(MAX_UNMEASURED_BYTES, Math.min(room.free, room.writable) - room.headroom);
    this.#warn();
    this.#setFull(room.free < room.headroom * (this.isFull ? RESUME_AT : 1));
    return room;
  }

  /**
   * Throws unless there is room for a write. It needs its size twice, in the log and in the database: a log that the
   * database can't take over could never be emptied. A new task must also leave the headroom, and room for its result.
   */
  claim(bytes: number, { isNewTask }: { isNewTask: boolean }): void {
    const need = (isNewTask ? 3 : 2) * bytes + COMMIT_BYTES;
    if (isNewTask && this.isFull) throw diskFull();
    if (need > this.#allowance) {
      const fits = ({ free, writable, unused, headroom }: Room) =>
        need + (isNewTask ? headroom : 0) <= free && bytes + Math.max(0, bytes - unused) + COMMIT_BYTES <= writable;
      if (!fits(this.measure()) && !fits(this.emptyLog())) throw this.#refusal(bytes);
    }
    this.#allowance -= need;
  }

  /** Gives the log's room back to the disk. */
  emptyLog(): Room {
    try {
      this.#options.checkpoints.truncate();
    } catch (error) {
      if (!isDiskFull(error)) throw error;
      this.withReserve(() => {});
    }
    return this.measure();
  }

  /** Lends the reserve to work that makes room. It is taken back in the same turn, so no other write can get it. */
  withReserve(work: () => void): void {
    const { checkpoints } = this.#options;
    this.#reserve.release();
    try {
      checkpoints.truncate();
      work();
      checkpoints.truncate();
    } finally {
      this.measure();
    }
  }

  /** One large write that doesn't fit must not shut out all the others, unless the disk is nearly full anyway. */
  #refusal(bytes: number): WaybillError {
    if (this.room.free < this.room.headroom * RESUME_AT) this.#setFull(true);
    if (this.isFull) return diskFull();
    const message = `The store's disk is too full for ${formatSize(bytes)} more. Send less, or try again later.`;
    return new WaybillError("STORE_UNAVAILABLE", message, { reason: NO_ROOM, retryAfter: 1 });
  }

  #setFull(isFull: boolean): void {
    if (isFull === this.isFull || (!isFull && Date.now() < this.#fullAt + MIN_FULL_MS)) return;
    this.#fullAt = Date.now();
    this.isFull = isFull;
    if (isFull) this.#options.log("error", `The store's disk is full. ${describeRoom(this.room)}`);
    else this.#options.log("info", "The store's disk has room again, and new tasks are taken.");
  }

  #warn(): void {
    const { free } = this.room;
    const passed = (margin: number) => warningLevels(this.room).filter((level) => free < level * margin).length;
    if (passed(1) > this.#warnings)
      this.#options.log("warn", `The store's disk is filling. ${describeRoom(this.room)}`);
    this.#warnings = Math.max(passed(1), Math.min(this.#warnings, passed(REARM_AT)));
  }
}
