import * as z from "zod";
import { keyProblem, prefixOf } from "../../../protocol/board-keys.ts";
import { count, list, size } from "../units.ts";

const prefix = z
  .string()
  .refine(
    (written) => written === "*" || !keyProblem(prefixOf(written)),
    "expected whole segments of a key, such as plans/shared, or * for the whole board",
  )
  .transform(prefixOf);

/** The `board` setting of a caller, a scope or a claim. Neither right implies the other. */
export const boardRights = z.strictObject({
  read: list(prefix).default([]).describe("Prefixes that may be read, or *."),
  write: list(prefix).default([]).describe("Prefixes that may be written, or *."),
});

export type BoardRights = z.output<typeof boardRights>;

/** Returns the union of some rights, or undefined if they grant nothing. */
export function joinRights(all: readonly (BoardRights | undefined)[]): BoardRights | undefined {
  const joined = (right: keyof BoardRights) => [...new Set(all.flatMap((one) => one?.[right] ?? []))];
  const [read, write] = [joined("read"), joined("write")];
  return read.length + write.length > 0 ? { read, write } : undefined;
}

export const boardLimits = {
  boardValueBytes: size.prefault("1MiB").describe("One value on the blackboard."),
  // PostgreSQL indexes no more than 2,704 bytes of a row.
  boardKeyBytes: size.pipe(z.number().min(256).max(2048)).prefault(512).describe("One key on the blackboard."),
  boardVersions: count(1).default(32).describe("The versions kept of one key."),
  boardKeys: count(0).default(100_000).describe("Keys on the blackboard."),
  boardWatches: count(1).default(100).describe("One caller's watches of the blackboard."),
};
