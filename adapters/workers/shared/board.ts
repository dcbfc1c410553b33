import { unlessAborted } from "../../../protocol/timers.ts";
import type { BoardStore } from "../../../src/board/store.ts";
import { SqlBoard } from "../../sql/board/board.ts";
import { ObjectAlarm } from "../alarm.ts";
import { migratedDriver } from "../driver.ts";
import { pickMethods, stubOf } from "../objects.ts";
import type { ObjectNamespace, ObjectStorage } from "../runtime.ts";

export const BOARD = "board";
/** What other objects may call. */
const METHODS = ["put", "delete", "get", "history", "list", "sequence", "changes"] as const;

/** The object that holds the board, which all callers share. Shards check the rights and strip the values. */
export function boardObject(storage: ObjectStorage): BoardStore & { alarm(): Promise<void> } {
  const board = new SqlBoard(migratedDriver(storage));
  let sweep = async () => {};
  const alarm = new ObjectAlarm(storage, () => sweep());
  const createAlarm = (wake: () => Promise<void>) => {
    sweep = wake;
    return alarm;
  };
  board.startSweeping(createAlarm, (_level, message) => console.error(message));
  return { ...pickMethods(board, METHODS), alarm: () => alarm.ring() };
}

export function sharedBoard(namespace: ObjectNamespace): BoardStore {
  const board = stubOf<BoardStore>(namespace, BOARD);
  return {
    ...pickMethods(board, METHODS),
    changes: (query, signal) => (signal ? unlessAborted(board.changes(query), signal) : board.changes(query)),
  };
}
