import * as z from "zod";
import { check } from "../../../protocol/json.ts";
import { readJson } from "../http/body.ts";
import { noSuchAgent, type RequestContext } from "../http/request-context.ts";
import { json } from "../http/respond.ts";
import type { Route } from "../http/route.ts";
import { driftReply } from "../openapi/replies.ts";

const acceptanceSchema = z.strictObject({ version: z.string(), skill: z.string().optional() });

export const driftRoutes: Route[] = [
  {
    method: "GET",
    path: "/admin/drift",
    access: "admin",
    serve: serveDrift,
    doc: {
      id: "listDrift",
      summary: "How agents' skills have changed",
      replies: { 200: ["A report for each agent.", z.object({ agents: z.array(driftReply) })] },
    },
  },
  {
    method: "POST",
    path: "/admin/drift/:agent/accept",
    access: "admin",
    serve: acceptDrift,
    changesSettings: true,
    doc: {
      id: "acceptDrift",
      summary: "Accept a pinned agent's changes, or those of one skill",
      body: [acceptanceSchema],
      replies: { 200: ["What is left.", driftReply] },
    },
  },
];

async function serveDrift({ services }: RequestContext): Promise<Response> {
  return json({ agents: await services.directory.drift() });
}

async function acceptDrift(request: RequestContext): Promise<Response> {
  const { directory } = request.services;
  const name = request.c.req.param("agent") ?? "";
  if (!directory.catalog.has(name)) throw noSuchAgent(name);
  const acceptance = check(acceptanceSchema, await readJson(request), "INVALID_PARAMS", "acceptance");
  return json(await directory.accept(name, acceptance));
}
