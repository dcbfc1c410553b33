/** The port for the blackboard's versions. It knows nothing of rights, and takes values that have passed the boundary. */
import type { CreateAlarm } from "../io/alarm.ts";
import type { Log } from "../io/log.ts";

export interface BoardStore {
  /** Adds a key's next version. It fails with `PRECONDITION_FAILED`, or with `LIMIT_REACHED` for one key too many. */
  put(draft: EntryDraft, condition: Condition, bounds: Bounds): Promise<Entry & { isNew: boolean }>;
  /** Removes a key with all of its versions, and says whether there was one. */
  delete(key: string, author: string, condition: Condition): Promise<boolean>;
  /** Without a version, the latest. A key that has expired has none, whether or not it is swept yet. */
  get(key: string, version?: number): Promise<(Entry & EntryBody) | undefined>;
  /** Latest first. */
  history(key: string): Promise<Entry[]>;
  /** The latest version of each key, in the order of the keys' bytes. */
  list(query: ListQuery): Promise<Entry[]>;
  /** The number of the latest change. */
  sequence(): Promise<number>;
  /**
   * The next changes, in order. It waits for one if there is none. A version that is no longer kept is left out, but
   * a key's last change never is: if that can't be promised, it fails with `WATCH_EXPIRED`.
   */
  changes(query: ChangeQuery, signal?: AbortSignal): Promise<BoardChanges>;
  /** Deletes what expires, until the returned function is called. A store that sees to that itself has no such method. */
  tend?(createAlarm: CreateAlarm, log: Log): () => Promise<void>;
}

export interface EntryBody {
  format: "json" | "text";
  text: string;
}

/** One version of a key, without its value. */
export interface Entry {
  key: string;
  /** Counts from 1. A key's end takes a number too, and a key that comes back counts on. */
  version: number;
  /** Of the value's text. */
  sha256: string;
  size: number;
  format: EntryBody["format"];
  author: string;
  /** A caller who may read it without a grant. */
  owner?: string;
  writtenAt: number;
  /** The latest version's time holds for the key and all of its history. */
  expiresAt?: number;
}

export type EntryDraft = Omit<Entry, "version"> & EntryBody;

/** As in RFC 9110, section 13.1. */
export interface Condition {
  ifMatch?: "*" | readonly number[];
  ifNoneMatch?: "*" | readonly number[];
}

export interface Bounds {
  versions: number;
  /** Of those without an owner. */
  keys: number;
  /** How long a key's end is remembered, in milliseconds. */
  retention: number;
}

export interface ListQuery {
  /** Whole segments. The empty prefix covers every key. */
  prefix: string;
  owner?: string;
  /** The last key of the page before. */
  after?: string;
  limit: number;
}

export interface ChangeQuery {
  prefix: string;
  /** The number of the last change that was seen. */
  after: number;
  limit: number;
  /** In milliseconds. */
  wait: number;
}

export interface BoardChanges {
  changes: BoardChange[];
  /** Where to go on from. */
  sequence: number;
}

export type KeyEnd = Pick<Entry, "key" | "version" | "author" | "owner" | "writtenAt">;
export type BoardChange = { sequence: number } & (({ kind: "put" } & Entry) | ({ kind: "delete" | "expire" } & KeyEnd));
