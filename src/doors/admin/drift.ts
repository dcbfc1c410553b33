import * as z from "zod";
import { check } from "../../../protocol/json.ts";
import { readJson } from "../http/body.ts";
import { noSuchAgent, type Visit } from "../http/request-context.ts";
import { json } from "../http/respond.ts";

export const acceptanceSchema = z.strictObject({ version: z.string(), skill: z.string().optional() });

export async function serveDrift({ core }: Visit): Promise<Response> {
  return json({ agents: await core.roster.drift() });
}

export async function acceptDrift(visit: Visit): Promise<Response> {
  const { roster } = visit.core;
  const name = visit.c.req.param("agent") ?? "";
  if (!roster.catalog.has(name)) throw noSuchAgent(name);
  const acceptance = check(acceptanceSchema, await readJson(visit), "INVALID_PARAMS", "acceptance");
  return json(await roster.accept(name, acceptance));
}
