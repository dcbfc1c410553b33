import * as z from "zod";
import { check } from "../../../protocol/json.ts";
import { readJson } from "../http/body.ts";
import { noSuchAgent, type RequestContext } from "../http/request-context.ts";
import { json } from "../http/respond.ts";

export const acceptanceSchema = z.strictObject({ version: z.string(), skill: z.string().optional() });

export async function serveDrift({ core }: RequestContext): Promise<Response> {
  return json({ agents: await core.directory.drift() });
}

export async function acceptDrift(request: RequestContext): Promise<Response> {
  const { directory } = request.core;
  const name = request.c.req.param("agent") ?? "";
  if (!directory.catalog.has(name)) throw noSuchAgent(name);
  const acceptance = check(acceptanceSchema, await readJson(request), "INVALID_PARAMS", "acceptance");
  return json(await directory.accept(name, acceptance));
}
