import * as z from "zod";
import { duration } from "../../config/units.ts";
import { type Route, route } from "../http/route.ts";
import { entryPage, numberParam, textParam, ticketParam, writtenEntry } from "../openapi/schemas.ts";
import { deleteEntry, readEntry, writeEntry } from "./entries.ts";
import { servePrefix } from "./prefixes.ts";
import type { BoardServices } from "./request.ts";

const ENTRY = { path: "/board/{key}", description: "A key may have slashes, which must not be percent-encoded." };
const VALUE = ["application/json", "text/plain"];

const conditions = z.object({
  "If-Match": textParam("A version as its ETag, or *."),
  "If-None-Match": textParam("A version as its ETag, or *."),
});

export const boardRoutes: Route<BoardServices>[] = [
  route.caller.get("/board", servePrefix, {
    id: "listEntries",
    summary: "List or watch the keys under a prefix",
    query: z.object({
      prefix: textParam("Whole segments."),
      after: textParam("The last page's next."),
      limit: numberParam("At most limits.pageSize."),
      watch: textParam("If present, the changes are streamed."),
      since: numberParam("The sequence after which a watch begins."),
    }),
    headers: z.object({ "Last-Event-ID": textParam("Where a watch goes on.") }),
    replies: {
      200: ["One page, or the events ready, put, delete, expire and error.", entryPage, "text/event-stream"],
    },
  }),
  route.optional.get("/board/*", readEntry, {
    id: "readEntry",
    summary: "Read a value, or its history",
    ...ENTRY,
    query: z.object({
      version: numberParam("By default the latest."),
      pointer: textParam("A JSON Pointer to one field."),
      history: textParam("If present, the reply is { versions }, with an Entry for each."),
      ticket: ticketParam,
    }),
    headers: conditions.omit({ "If-Match": true }),
    replies: { 200: ["The value. Its ETag is its version.", ...VALUE], 304: ["It is still that version."] },
  }),
  route.caller.put("/board/*", writeEntry, {
    id: "writeEntry",
    summary: "Write a key's next version",
    ...ENTRY,
    query: z.object({ ttl: duration.optional() }),
    headers: conditions,
    body: VALUE,
    replies: { 200: ["The key had a value.", writtenEntry], 201: ["The key is new.", writtenEntry] },
  }),
  route.caller.delete("/board/*", deleteEntry, {
    id: "deleteEntry",
    summary: "Remove a key with all of its versions",
    ...ENTRY,
    headers: conditions,
    replies: { 204: ["It is removed."] },
  }),
];
