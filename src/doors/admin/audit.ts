import * as z from "zod";
import { linkSchema } from "../../../protocol/audit/format.ts";
import { check } from "../../../protocol/json.ts";
import { count } from "../../config/units.ts";
import type { AuditLog } from "../../reporting/audit/log.ts";
import type { Unread } from "../../reporting/audit/pages.ts";
import type { RequestContext } from "../http/request-context.ts";
import { json } from "../http/respond.ts";
import { type Route, route } from "../http/route.ts";

const MAX_PAGE_SIZE = 1000;
/** For each chain that has more: its number, the next `seq` and the last. */
const CURSOR = /^\d{1,2}-\d{1,15}-\d{1,15}(\.\d{1,2}-\d{1,15}-\d{1,15}){0,31}$/;
const SEARCH_CURSOR = /^\d{1,15}(\.\d{1,15}){0,31}$/;

/** A parameter that is left empty counts as missing. */
export const optional = <T extends z.ZodType>(schema: T) =>
  z.preprocess((text) => text || undefined, schema.optional());

const TIME_HINT = "expected a time such as 2030-01-31T09:00:00Z, or a date";

/** A date is its first moment in UTC. A `+` that was not escaped in a query arrives as a space. */
export const timeParam = z
  .string()
  .transform((text) => text.replace(/ (?=\d\d:\d\d$)/, "+"))
  .pipe(z.union([z.iso.datetime({ offset: true }), z.iso.date()], { error: TIME_HINT }))
  .transform(Date.parse);

const auditQuery = z.object({
  since: optional(timeParam).describe("An ISO 8601 time or date."),
  cursor: optional(z.string().regex(CURSOR, "expected the last page's nextCursor")),
  pageSize: optional(count(1).pipe(z.number().max(MAX_PAGE_SIZE))),
});

const containing = optional(z.string().max(500)).describe("A part of that field, in any case.");

const searchQuery = auditQuery.extend({
  until: optional(timeParam).describe("The first moment that doesn't count."),
  ...{ actor: containing, action: containing, target: containing, outcome: containing, task: containing },
  cursor: optional(z.string().regex(SEARCH_CURSOR, "expected the last page's nextCursor")),
});

const text = z.string();
const event = z.looseObject({ time: text, actor: text, action: text, target: text, outcome: text });

export const auditReply = z.object({
  events: z.array(event.extend(linkSchema.shape)),
  nextCursor: z.string().optional(),
  seal: z.string().optional().describe("On the first page: a JWS that says which events all pages have."),
});

export const auditSearchReply = z.object({
  events: z.array(event.extend({ chain: z.int(), seq: z.int() })),
  nextCursor: z.string().optional(),
});

export interface AuditAdminServices {
  auditLog: AuditLog;
}

export const auditRoutes: Route<AuditAdminServices>[] = [
  route.admin.get("/admin/audit", listEvents, {
    id: "listAuditEvents",
    summary: "The audit log, oldest first",
    query: auditQuery,
    replies: { 200: ["One page.", auditReply] },
  }),
  route.admin.get("/admin/audit/search", searchEvents, {
    id: "searchAuditEvents",
    summary: "The events that fit a filter, latest first",
    query: searchQuery,
    replies: { 200: ["One page.", auditSearchReply] },
  }),
];

async function searchEvents({ c, services }: RequestContext<AuditAdminServices>): Promise<Response> {
  const { cursor, pageSize, ...filter } = check(searchQuery, c.req.query(), "INVALID_PARAMS", "query");
  const query = { ...filter, size: pageSize ?? MAX_PAGE_SIZE, cursor: cursor?.split(".").map(Number) };
  const { events, next } = await services.auditLog.search(query);
  return json({ events, nextCursor: next?.join(".") });
}

async function listEvents({ c, services, base }: RequestContext<AuditAdminServices>): Promise<Response> {
  const { since, cursor, pageSize: size = MAX_PAGE_SIZE } = check(auditQuery, c.req.query(), "INVALID_PARAMS", "query");
  const { events, unread, seal } = await (cursor
    ? services.auditLog.page(unreadIn(cursor), size)
    : services.auditLog.open({ since, size, issuer: base }));
  const nextCursor = unread.map(({ chain, first, last }) => `${chain}-${first}-${last}`).join(".") || undefined;
  return json({ events, nextCursor, seal });
}

function unreadIn(cursor: string): Unread[] {
  return cursor.split(".").map((part) => {
    const [chain = 0, first = 0, last = 0] = part.split("-").map(Number);
    return { chain, first, last };
  });
}
