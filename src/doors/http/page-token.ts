/** Page tokens for lists of tasks, as the A2A door and the admin API issue them. */
import * as z from "zod";
import { count } from "../../config/units.ts";
import type { Position } from "../../tasks/store.ts";

export const PAGE_TOKEN = /^\d{1,15}\.[\w-]{1,64}$/;

export function pageTokenOf(next: Position | undefined): string | undefined {
  return next && `${next.updatedAt}.${next.id}`;
}

/** The token must match `PAGE_TOKEN`. */
export function positionOf(token: string): Position {
  return { updatedAt: Number.parseInt(token, 10), id: token.slice(token.indexOf(".") + 1) };
}

/** The admin API's query for one page of tasks. */
export const pageSchema = z.object({
  pageSize: count(1).pipe(z.number().max(100)).default(50),
  pageToken: z.string().regex(PAGE_TOKEN, "expected the last page's nextPageToken").transform(positionOf).optional(),
});
