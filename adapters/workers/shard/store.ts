import { WaybillError } from "../../../protocol/errors.ts";
import type { BoardStore } from "../../../src/board/store.ts";
import type { DocumentStore } from "../../../src/io/document-store.ts";
import type { InboxStore } from "../../../src/kinds/inbox/store.ts";
import type { Store } from "../../../src/platform.ts";
import type { AuditStore } from "../../../src/reporting/audit/store.ts";
import type {
  HandoffRecord,
  Payload,
  StoredTask,
  TaskFilter,
  TaskQuery,
  TaskSize,
  Write,
} from "../../../src/tasks/store.ts";
import type { TrailRow } from "../../../src/tasks/trail.ts";
import type { Driver } from "../../sql/driver.ts";
import { SqlStore } from "../../sql/store.ts";
import type { ObjectAlarm } from "../alarm.ts";
import { SHARDS, type Stub, shardName, shardOfId, shardOfOwner, stubOf } from "../objects.ts";
import type { ObjectNamespace } from "../runtime.ts";
import { sharedBoard } from "../shared/board.ts";
import { sharedDocuments } from "../shared/documents.ts";
import { sharedInbox } from "../shared/inbox.ts";
import { auditOfShard } from "./audit.ts";

/** What one shard may read of another's, and the one thing that it may add: a receipt that it gives. */
export const RECORD_METHODS = [
  "measure",
  "load",
  "list",
  "count",
  "countByPhase",
  "handoff",
  "trail",
  "trailRows",
  "trailRow",
  "addTrailRow",
  "blob",
  "size",
] as const;
type Records = Pick<Store, (typeof RECORD_METHODS)[number]>;

export interface ShardPlace {
  shard: number;
  namespace: ObjectNamespace;
  alarm: ObjectAlarm;
}

/** One shard's store. It writes its own tasks alone; it reads those of others from their shards. */
export class ShardStore extends SqlStore {
  override readonly board: BoardStore;
  override readonly documents: DocumentStore;
  readonly #place: ShardPlace;

  /** The driver's database must be migrated. */
  constructor(driver: Driver, place: ShardPlace) {
    super(driver);
    this.#place = place;
    this.board = sharedBoard(place.namespace);
    this.documents = sharedDocuments(place.namespace);
  }

  override async write(write: Write): Promise<void> {
    // A delegator's request is sent to the shard of whichever task it names.
    if (!write.lease && shardOfOwner(write.task.owner) !== this.#place.shard) {
      throw new WaybillError("INVALID_PARAMS", "The request starts a task, yet names another. Leave that id out.");
    }
    // Set in the same turn, the alarm shares the write's commit. The scheduler learns of the write only after that.
    this.#place.alarm.keepAwake();
    return super.write(write);
  }

  override async measure(id: string): Promise<TaskSize | undefined> {
    const other = this.#other(shardOfId(id));
    return other ? withoutHolder(await other.measure(id)) : super.measure(id);
  }

  override async load(id: string, omit: readonly Payload[] = []): Promise<StoredTask | undefined> {
    const other = this.#other(shardOfId(id));
    return other ? withoutHolder(await other.load(id, omit)) : super.load(id, omit);
  }

  override handoff(task: string, number: number): Promise<HandoffRecord | undefined> {
    return this.#other(shardOfId(task))?.handoff(task, number) ?? super.handoff(task, number);
  }

  override trail(task: string): Promise<HandoffRecord[]> {
    return this.#other(shardOfId(task))?.trail(task) ?? super.trail(task);
  }

  override trailRows(task: string): ReturnType<Store["trailRows"]> {
    return this.#other(shardOfId(task))?.trailRows(task) ?? super.trailRows(task);
  }

  override trailRow(task: string, name: string): Promise<TrailRow | undefined> {
    return this.#other(shardOfId(task))?.trailRow(task, name) ?? super.trailRow(task, name);
  }

  override addTrailRow(row: TrailRow): Promise<TrailRow | undefined> {
    return this.#other(shardOfId(row.task))?.addTrailRow(row) ?? super.addTrailRow(row);
  }

  override async blob(sha256: string, owner: string | undefined): Promise<string | undefined> {
    const read = (shard: number) => this.#other(shard)?.blob(sha256, owner) ?? super.blob(sha256, owner);
    // All at once, since shards that ask each other in turn would build a chain of calls.
    const blobs = await Promise.all((owner === undefined ? SHARDS : [shardOfOwner(owner)]).map(read));
    return blobs.find((blob) => blob !== undefined);
  }

  override async list(query: TaskQuery): ReturnType<Store["list"]> {
    if (isInOneShard(query)) return this.#ownerOf(query)?.list(query) ?? super.list(query);
    const pages = await Promise.all(SHARDS.map((shard) => this.#other(shard)?.list(query) ?? super.list(query)));
    const tasks = pages.flatMap((page) => page.tasks);
    tasks.sort((a, b) => b.position.updatedAt - a.position.updatedAt || (a.id < b.id ? 1 : -1));
    return { tasks: tasks.slice(0, query.limit) };
  }

  override async count(filter: TaskFilter): Promise<number> {
    if (isInOneShard(filter)) return this.#ownerOf(filter)?.count(filter) ?? super.count(filter);
    const counts = await Promise.all(SHARDS.map((shard) => this.#other(shard)?.count(filter) ?? super.count(filter)));
    return counts.reduce((sum, count) => sum + count, 0);
  }

  override async countByPhase(): ReturnType<Store["countByPhase"]> {
    return (
      await Promise.all(SHARDS.map((shard) => this.#other(shard)?.countByPhase() ?? super.countByPhase()))
    ).flat();
  }

  override async wholeSize(): Promise<number> {
    const sizes = await Promise.all(SHARDS.map((shard) => this.#other(shard)?.size() ?? this.size()));
    return sizes.reduce((sum, size) => sum + size, 0);
  }

  override auditChains(): AuditStore[] {
    const { namespace, shard: own } = this.#place;
    return SHARDS.map((shard) => (shard === own ? this.audit : auditOfShard(namespace, shard)));
  }

  override inbox(agent: string): InboxStore {
    return sharedInbox(this.#place.namespace, agent);
  }

  #ownerOf({ owner }: TaskFilter): Stub<Records> | undefined {
    return owner === undefined ? undefined : this.#other(shardOfOwner(owner));
  }

  #other(shard: number | undefined): Stub<Records> | undefined {
    const { namespace, shard: own } = this.#place;
    return shard === undefined || shard === own ? undefined : stubOf<Records>(namespace, shardName(shard));
  }
}

/**
 * Only the agent directory asks for the phase `waiting`, to find its own agents' questions, and each shard has one.
 * An operator finds those tasks by their `state`, which covers every shard.
 */
function isInOneShard({ owner, phase }: TaskFilter): boolean {
  return owner !== undefined || phase === "waiting";
}

/** Keeps this shard from taking another's task for an orphan of its own. */
function withoutHolder<Task extends Pick<StoredTask, "holder">>(task: Task | undefined): Task | undefined {
  return task && { ...task, holder: undefined };
}
