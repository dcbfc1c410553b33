import * as z from "zod";
import { count } from "../../config/units.ts";
import { PAGE_TOKEN, positionOf } from "../http/page-token.ts";

/** The query for one page of tasks. */
export const pageSchema = z.object({
  pageSize: count(1).pipe(z.number().max(100)).default(50),
  pageToken: z.string().regex(PAGE_TOKEN, "expected the last page's nextPageToken").transform(positionOf).optional(),
});
