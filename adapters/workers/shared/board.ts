import { unlessAborted } from "../../../protocol/timers.ts";
import type { BoardStore, Bounds, ChangeQuery, Condition, EntryDraft, ListQuery } from "../../../src/board/store.ts";
import { SqlBoard } from "../../sql/board/board.ts";
import { migrate } from "../../sql/migrations.ts";
import { ObjectAlarm } from "../alarm.ts";
import { ObjectDriver } from "../driver.ts";
import { stubOf } from "../objects.ts";
import type { ObjectNamespace, ObjectStorage } from "../runtime.ts";

export const BOARD = "board";

/** The object that holds the blackboard, which all callers share. Shards check the rights and strip the values. */
export class BoardObject implements BoardStore {
  readonly #board: Promise<SqlBoard>;
  readonly #alarm: ObjectAlarm;
  #sweep = async () => {};

  constructor(storage: ObjectStorage) {
    const driver = new ObjectDriver(storage);
    this.#alarm = new ObjectAlarm(storage, () => this.#board.then(() => this.#sweep()));
    const createAlarm = (sweep: () => Promise<void>) => {
      this.#sweep = sweep;
      return this.#alarm;
    };
    this.#board = migrate(driver).then(() => {
      const board = new SqlBoard(driver);
      board.tend(createAlarm, (_level, message) => console.error(message));
      return board;
    });
  }

  alarm(): Promise<void> {
    return this.#alarm.ring();
  }

  async put(draft: EntryDraft, condition: Condition, bounds: Bounds) {
    return (await this.#board).put(draft, condition, bounds);
  }

  async delete(key: string, author: string, condition: Condition) {
    return (await this.#board).delete(key, author, condition);
  }

  async get(key: string, version?: number) {
    return (await this.#board).get(key, version);
  }

  async history(key: string) {
    return (await this.#board).history(key);
  }

  async list(query: ListQuery) {
    return (await this.#board).list(query);
  }

  async sequence() {
    return (await this.#board).sequence();
  }

  async changes(query: ChangeQuery) {
    return (await this.#board).changes(query);
  }
}

export function sharedBoard(namespace: ObjectNamespace): BoardStore {
  const board = stubOf<BoardObject>(namespace, BOARD);
  const { put, get, history, list, sequence } = board;
  return {
    put,
    delete: board.delete,
    get,
    history,
    list,
    sequence,
    changes: (query, signal) => (signal ? unlessAborted(board.changes(query), signal) : board.changes(query)),
  };
}
