/** What callers and workers use beside the protocols. */
import * as z from "zod";
import { claimSchema, wantedSchema, workReportSchema } from "../../../protocol/inbox/wire.ts";
import { duration } from "../../config/units.ts";
import type { Operations } from "./operation.ts";
import { agentPage, entryPage, trail, writtenEntry } from "./replies.ts";

const text = (description: string) => z.string().optional().describe(description);
const number = (description: string) => z.int().nonnegative().optional().describe(description);

const KEY = "A key may have slashes, which must not be percent-encoded.";
const VALUE = ["application/json", "text/plain"];
const ticket = text("From a handle, in place of a login.");
const conditions = z.object({
  "If-Match": text("A version as its ETag, or *."),
  "If-None-Match": text("A version as its ETag, or *."),
});

export const agentOperations: Operations = {
  "GET /agents": {
    id: "listAgents",
    summary: "The agents that the caller may see, with their cards",
    query: z.object({ cursor: text("The last page's nextCursor.") }),
    replies: { 200: ["One page. Only an admin gets more of an agent's status than its state.", agentPage] },
  },
};

export const recordOperations: Operations = {
  "GET /trails/{task}": {
    id: "getTrail",
    summary: "A task's handoffs, sealed, for its owner or an admin",
    replies: { 200: ["The trail.", trail] },
  },
  "GET /blobs/{sha256}": {
    id: "getBlob",
    summary: "A payload that was too large for its handle",
    query: z.object({ ticket }),
    replies: { 200: ["The bytes that have this digest.", "application/json"] },
  },
};

export const boardOperations: Operations = {
  "GET /board": {
    id: "listEntries",
    summary: "List or watch the keys under a prefix",
    query: z.object({
      prefix: text("Whole segments."),
      after: text("The last page's next."),
      limit: number("At most limits.pageSize."),
      watch: text("If present, the changes are streamed."),
      since: number("The sequence after which a watch begins."),
    }),
    headers: z.object({ "Last-Event-ID": text("Where a watch goes on.") }),
    replies: { 200: ["One page, or the events ready, put, delete, expire and error.", entryPage, "text/event-stream"] },
  },
  "GET /board/{key}": {
    id: "readEntry",
    summary: "Read a value, or its history",
    description: KEY,
    query: z.object({
      version: number("By default the latest."),
      pointer: text("A JSON Pointer to one field."),
      history: text("If present, the reply is { versions }, with an Entry for each."),
      ticket,
    }),
    headers: conditions.omit({ "If-Match": true }),
    replies: { 200: ["The value. Its ETag is its version.", ...VALUE], 304: ["It is still that version."] },
  },
  "PUT /board/{key}": {
    id: "writeEntry",
    summary: "Write a key's next version",
    description: KEY,
    query: z.object({ ttl: duration.optional() }),
    headers: conditions,
    body: VALUE,
    replies: { 200: ["The key had a value.", writtenEntry], 201: ["The key is new.", writtenEntry] },
  },
  "DELETE /board/{key}": {
    id: "deleteEntry",
    summary: "Remove a key with all of its versions",
    description: KEY,
    headers: conditions,
    replies: { 204: ["It is removed."] },
  },
};

export const inboxOperations: Operations = {
  "POST /inbox/{agent}/claim": {
    id: "claimWork",
    summary: "Take a task under a lease",
    query: z.object({
      wait: text("How long to wait for one, such as 25s. At most 55s."),
      skills: text("As in the body, joined by commas."),
    }),
    body: [wantedSchema],
    isBodyOptional: true,
    replies: { 200: ["A task.", claimSchema], 204: ["There is none."] },
  },
  "POST /inbox/{agent}/leases/{lease}": {
    id: "reportWork",
    summary: "Report progress, a question or the result",
    body: [workReportSchema],
    replies: {
      200: ["For how many seconds the lease now holds, if it does.", z.object({ ttl: z.number().optional() })],
    },
  },
};
