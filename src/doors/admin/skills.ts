/** Every agent's skills, for an operator who looks for one. */
import * as z from "zod";
import type { Offer } from "../../../cards/catalog.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { check, jsonObject } from "../../../protocol/json.ts";
import { count } from "../../config/units.ts";
import { callerOf, noSuchAgent, paramOf, type RequestContext } from "../http/request-context.ts";
import { json } from "../http/respond.ts";
import { type Route, route } from "../http/route.ts";
import { optional } from "./audit.ts";

const MAX_SUMMARY = 300;

const listQuery = z.object({
  q: z.string().max(200).default("").describe("Words that its name, its agent's or its description must all have."),
  agent: optional(z.string()),
  pageSize: count(1).pipe(z.number().max(10_000)).default(50),
});
const skillQuery = z.object({ id: z.string() });

const summary = z.object({ agent: z.string(), id: z.string(), description: z.string() });
export const skillListReply = z.object({ skills: z.array(summary), total: z.int() });
export const skillReply = summary.extend({
  inputSchema: jsonObject.optional().describe("Missing if it takes a message."),
  examples: z.array(z.string()).optional(),
  isGranted: z.boolean().describe("Whether the admin's own grants cover it."),
});

export const skillRoutes: Route[] = [
  route.admin.get("/admin/skills", listSkills, {
    id: "findSkills",
    summary: "The skills that have some words, those that have them in their name first",
    query: listQuery,
    replies: { 200: ["The first of them.", skillListReply] },
  }),
  route.admin.get("/admin/agents/:agent/skill", showSkill, {
    id: "showSkill",
    summary: "One skill, with its schema",
    query: skillQuery,
    replies: { 200: ["The skill.", skillReply] },
  }),
];

function listSkills({ c, services }: RequestContext): Response {
  const { q, agent, pageSize } = check(listQuery, c.req.query(), "INVALID_PARAMS", "query");
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  const found = [...services.directory.catalog.values()]
    .filter(({ name }) => (agent ?? name) === name)
    .flatMap(({ offers }) => offers.map((offer) => ({ offer, score: scoreOf(offer, words) })))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score);
  const skills = found.slice(0, pageSize).map(({ offer: { agent, id, skill } }) => {
    return { agent, id, description: skill.description.slice(0, MAX_SUMMARY) };
  });
  return json({ skills, total: found.length } satisfies z.infer<typeof skillListReply>);
}

/** 0 unless it has every word. Words in the name count, and more so in a short one. */
function scoreOf({ agent, id, qualifiedName, skill }: Offer, words: string[]): number {
  if (words.length === 0) return 1;
  const name = `${agent}/${id} ${qualifiedName}`.toLowerCase();
  const rest = `${skill.name} ${skill.tags.join(" ")} ${skill.description}`.toLowerCase();
  if (!words.every((word) => name.includes(word) || rest.includes(word))) return 0;
  return words.filter((word) => name.includes(word)).length + 1 / (1 + id.length);
}

function showSkill(request: RequestContext): Response {
  const agent = paramOf(request, "agent");
  const { id } = check(skillQuery, request.c.req.query(), "INVALID_PARAMS", "query");
  const listing = request.services.directory.catalog.get(agent);
  if (!listing) throw noSuchAgent(agent);
  const offer = listing.offers.find((one) => one.id === id);
  if (!offer) throw new WaybillError("NOT_FOUND", `${agent} offers no skill ${JSON.stringify(id.slice(0, 200))} now.`);
  const { description, tool, examples } = offer.skill;
  const isGranted = callerOf(request).grants.offersOf(listing).includes(offer);
  const inputSchema = tool && offer.tool.inputSchema;
  return json({ agent, id, description, inputSchema, examples, isGranted } satisfies z.infer<typeof skillReply>);
}
