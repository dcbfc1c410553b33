/** Schemas that only describe routes in the OpenAPI document. A test checks real replies against them. */

import * as z from "zod";
import { partSchema, STATE } from "../../../protocol/a2a/model.ts";
import { jsonObject } from "../../../protocol/json.ts";
import { OUTCOMES } from "../../agents/drift/drift.ts";
import { KIND_NAMES } from "../../config/agents.ts";

const time = z.iso.datetime();
const stripped = z.array(z.object({ path: z.string(), rule: z.string() }));
const card = jsonObject.describe("A signed A2A agent card.");

export const problemReply = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  detail: z.string().describe("The cause and the fix."),
  code: z.string().describe("Stable, for programs to branch on."),
});

const status = z.object({
  name: z.string(),
  kind: z.enum(KIND_NAMES),
  state: z.enum(["starting", "up", "degraded", "down", "tripped"]),
  problem: z.string().optional(),
  skills: z.int(),
  warnings: z.array(z.string()),
});

const listed = status.partial({ kind: true, problem: true, skills: true, warnings: true });

export const agentPage = z.object({
  agents: z.array(listed.extend({ cardUrl: z.string(), card: card.optional() })),
  nextCursor: z.string().optional(),
});

export const agentReply = status.extend({
  description: z.string().optional(),
  source: z.enum(["file", "api"]),
  registeredBy: z.string().optional(),
  expiresAt: time.optional(),
  draining: z.boolean(),
  members: z.array(z.string()).optional(),
  weight: z.int(),
  maxConcurrent: z.int().optional(),
  running: z.int(),
  waiting: z.int(),
  isTripped: z.boolean(),
});

export const agentList = z.object({
  agents: z.array(agentReply),
  reloadProblem: z.string().optional().describe("Why the latest configuration was refused."),
});

export const fullCard = z.object({ card: jsonObject.optional(), granted: z.array(z.string()) });

const change = z.object({
  kind: z.enum(["added", "removed", "changed"]),
  skill: z.string().optional(),
  fields: z.array(z.object({ path: z.string(), before: z.unknown().optional(), after: z.unknown().optional() })),
});

export const driftReply = z.object({
  agent: z.string(),
  pin: z.boolean(),
  version: z.string().describe("An acceptance must quote it."),
  pending: z.array(change),
  changes: z.array(
    change.extend({
      at: time,
      isPending: z.boolean().optional(),
      outcome: z.enum(OUTCOMES).optional(),
    }),
  ),
});

export const escalationReply = z.object({
  taskId: z.string(),
  owner: z.string(),
  agent: z.string(),
  skill: z.string().optional(),
  state: z.enum(STATE),
  since: time,
  failure: z.object({ code: z.string(), message: z.string(), fate: z.string().optional() }).optional(),
  parts: z.array(partSchema).optional(),
  outputSchema: jsonObject.optional().describe("What an answer's one data part must fit."),
});

export const escalationList = z.object({
  escalations: z.array(escalationReply),
  total: z.int(),
  nextPageToken: z.string().optional(),
});

const halves = {
  handle: z.string().optional().describe("A compact JWS."),
  isReceiptWithheld: z.boolean().optional().describe("Its reply had a secret, so only an admin gets the receipt."),
  withheldHandle: z.string().optional().describe("Its SHA-256 alone, where the reader may not see the handle."),
  receipt: z.string().optional().describe("The compact JWS with which its taker signed the reply."),
  reply: z.array(z.looseObject({})).optional().describe("The pieces of the question or the result that is signed."),
};

export const trailReply = z.object({
  handoffs: z.array(
    z.object({
      ...halves,
      number: z.int(),
      agent: z.string(),
      outcome: z.enum(STATE),
      stripped,
      task: z.string(),
      startedAt: time,
      endedAt: time.optional(),
    }),
  ),
  withheld: z.int().optional().describe("How many more handoffs there are, which only an admin is shown."),
  received: z.array(z.looseObject({ ...halves, task: z.string() })).describe("The handles that a peer sent us."),
  events: z
    .array(z.looseObject({ type: z.string(), time }))
    .optional()
    .describe("What happened without a handle."),
  blobs: z
    .array(z.object({ sha256: z.string(), value: z.unknown() }))
    .optional()
    .describe("The spilled pieces."),
  keys: z
    .array(z.looseObject({ kty: z.string() }))
    .optional()
    .describe("The other parties' keys, as we saw them."),
  faults: z
    .array(z.looseObject({ code: z.string() }))
    .optional()
    .describe("What is missing or edited in our store."),
  seal: z.string().describe("A JWS over the lists, which `waybill verify` checks."),
});

export const entryReply = z.object({
  key: z.string(),
  version: z.int(),
  sha256: z.string(),
  size: z.int(),
  format: z.enum(["json", "text"]),
  author: z.string(),
  writtenAt: time,
  expiresAt: time.optional(),
});

export const writtenEntry = entryReply.extend({ isNew: z.boolean(), stripped });

export const entryPage = z.object({
  entries: z.array(entryReply),
  next: z.string().optional().describe("The `after` of the next page."),
  sequence: z.int().describe("A watch from here misses nothing that the page does not show."),
});

export const probeReply = z.object({
  status: z.enum(["ok", "ready", "starting", "draining", "store-unavailable"]),
  store: z.literal("damaged").optional().describe("Part of the store can't be read. `waybill check` says more."),
});

export const textParam = (description: string) => z.string().optional().describe(description);

export const numberParam = (description: string) => z.int().nonnegative().optional().describe(description);

export const ticketParam = textParam("From a handle, in place of a login.");
