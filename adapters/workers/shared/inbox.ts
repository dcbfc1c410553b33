/** Tasks live in their owners' shards and workers arrive at their own, so each inbox is an object between them. */

import { unlessAborted } from "../../../protocol/timers.ts";
import type { InboxStore, Item, LongPoll } from "../../../src/kinds/inbox/store.ts";
import { SqlInbox } from "../../sql/inbox/inbox.ts";
import { ObjectAlarm } from "../alarm.ts";
import { migratedDriver } from "../driver.ts";
import { pickMethods, stubOf } from "../objects.ts";
import type { ObjectNamespace, ObjectStorage } from "../runtime.ts";

/** Begins the name of an inbox's object. The agent's name follows. */
export const INBOX = "inbox/";

/** Its items are stored apart from their tasks and can't be pruned with them, so an alarm clears an unused inbox. */
export class InboxObject extends SqlInbox {
  readonly #alarm: ObjectAlarm;

  constructor(name: string, storage: ObjectStorage) {
    super(migratedDriver(storage), name.slice(INBOX.length));
    this.#alarm = new ObjectAlarm(storage, async () => this.#alarm.wakeAt((await this.sweep()) ?? Infinity));
  }

  override reserve(item: Item, capacity: number): Promise<boolean> {
    this.#alarm.wakeAt(item.deadline);
    return super.reserve(item, capacity);
  }

  alarm(): Promise<void> {
    return this.#alarm.ring();
  }
}

export function sharedInbox(namespace: ObjectNamespace, agent: string): InboxStore {
  const object = stubOf<InboxStore>(namespace, INBOX + agent);
  return {
    ...pickMethods(object, ["reserve", "offer", "withdraw", "claim", "giveBack", "report", "read"]),
    hasWork: (wanted, poll) => waitFor((wait) => object.hasWork(wanted, { wait }), poll, false),
    changes: (cursor, poll) =>
      waitFor((wait) => object.changes(cursor, { wait }), poll, { cursor: cursor ?? 0, items: [] }),
  };
}

/** A signal can't cross to another object. The wait there claims no item, so it is left to time out. */
async function waitFor<T>(call: (wait: number) => Promise<T>, { wait, signal }: LongPoll, fallback: T): Promise<T> {
  try {
    return await (signal ? unlessAborted(call(wait), signal) : call(wait));
  } catch (error) {
    if (signal?.aborted) return fallback;
    throw error;
  }
}
