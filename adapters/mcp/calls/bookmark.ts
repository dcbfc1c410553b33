/** Where a call stands between two turns. It is a task's `Remote.state`, and so lasts through a restart. */
import * as z from "zod";
import { valueFromText } from "../../../cards/arguments.ts";
import { violation } from "../../../cards/schema.ts";
import type { Part } from "../../../protocol/a2a/model.ts";
import { type JsonObject, jsonObject } from "../../../protocol/json.ts";
import { answerFrom, inputRequestsSchema, questionFrom } from "../../../protocol/mcp/forms.ts";
import { LOG_LEVELS } from "../../../protocol/mcp/metadata.ts";
import type { Remote, Report } from "../../../src/boundary/report.ts";

const responses = z.record(z.string(), jsonObject);

const bookmarkSchema = z.object({
  /**
   * How the work goes on: by repeating the call with the answers (`retry`) or without them once a URL
   * was visited (`visit`), by responding within the open call (`held`), or at the server's task (`task`).
   */
  via: z.enum(["retry", "visit", "held", "task"]),
  /** The call's name, arguments and `_meta`, where it may have to be repeated. */
  params: jsonObject.optional(),
  client: z.object({ capabilities: jsonObject.optional(), logLevel: z.enum(LOG_LEVELS).optional() }),
  requestState: z.string().optional(),
  /** What is still to be answered. */
  requests: inputRequestsSchema.optional(),
  /** What was answered, while other requests are open. */
  responses: responses.optional(),
  /** The keys that a server's task has got answers for. It may go on listing them for a while. */
  delivered: z.array(z.string()).optional(),
});

export type Bookmark = z.infer<typeof bookmarkSchema>;
export type Responses = z.infer<typeof responses>;

export function bookmarkOf(remote: Remote | undefined): Bookmark | undefined {
  return remote?.state && bookmarkSchema.parse(remote.state);
}

/** The report that puts a bookmark's open requests to the caller. */
export function asking(bookmark: Bookmark, remote?: Remote, problem?: string): Report {
  return { remote: { ...remote, state: bookmark }, status: questionFrom(bookmark.requests ?? {}, problem) };
}

/** Reads a message as the answer to the first open request. Gives all the responses once none is open. */
export function takeAnswer(
  bookmark: Bookmark,
  remote: Remote | undefined,
  parts: readonly Part[],
): { responses: Responses } | { question: Report } {
  const [first, ...rest] = Object.entries(bookmark.requests ?? {});
  if (!first) return { responses: bookmark.responses ?? {} };
  const [key, request] = first;
  const answer = answerFrom(request, parts, { valueFromText, violation });
  if ("problem" in answer) return { question: asking(bookmark, remote, answer.problem) };
  const given: Record<string, JsonObject> = { ...bookmark.responses, [key]: answer.response };
  if (rest.length === 0) return { responses: given };
  return { question: asking({ ...bookmark, requests: Object.fromEntries(rest), responses: given }, remote) };
}
