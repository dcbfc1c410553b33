import { fromBase64, fromUtf8, shortHash, toBase64Url } from "../../../../protocol/encoding.ts";
import { WaybillError } from "../../../../protocol/errors.ts";

export interface PageOptions<T> {
  cursor: string | undefined;
  size: number;
  keyOf(entry: T): string;
}

/**
 * One page of a list. A cursor names the last entry shown as well as its place, so that it needs no memory here
 * and a change further up the list neither repeats nor skips an entry.
 */
export function pageOf<T>(list: readonly T[], { cursor, size, keyOf }: PageOptions<T>) {
  const mark = (entry: T | undefined) => (entry === undefined ? "" : shortHash(keyOf(entry)));
  let start = 0;
  if (cursor) {
    const { offset, last } = readCursor(cursor);
    const moved = mark(list[offset - 1]) === last ? -1 : list.findIndex((entry) => mark(entry) === last);
    start = moved === -1 ? offset : moved + 1;
  }
  const end = start + size;
  const nextCursor = end < list.length ? toBase64Url(`${end}.${mark(list[end - 1])}`) : undefined;
  return { entries: list.slice(start, end), nextCursor };
}

function readCursor(cursor: string): { offset: number; last: string } {
  try {
    const [, offset, last] = /^(\d{1,9})\.([\da-f]{8})$/.exec(fromUtf8(fromBase64(cursor))) ?? [];
    if (last) return { offset: Number(offset), last };
  } catch {
    // Invalid base64 gets the same error as any other bad cursor.
  }
  throw new WaybillError("INVALID_PARAMS", "The cursor is not one of ours. List again without it.");
}
