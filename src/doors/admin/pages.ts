import * as z from "zod";
import { count } from "../../config/units.ts";
import type { Position } from "../../tasks/store.ts";

/** The query for one page of tasks. */
export const pageSchema = z.object({
  pageSize: count(1).pipe(z.number().max(100)).default(50),
  pageToken: z
    .string()
    .regex(/^\d{1,15}\.[\w-]{1,64}$/, "expected the last page's nextPageToken")
    .transform((token) => ({ updatedAt: Number.parseInt(token, 10), id: token.slice(token.indexOf(".") + 1) }))
    .optional(),
});

export function pageTokenOf(next: Position | undefined): string | undefined {
  return next && `${next.updatedAt}.${next.id}`;
}
