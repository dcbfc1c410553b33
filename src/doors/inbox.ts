import { WaybillError } from "../../protocol/errors.ts";
import { wantedSchema, workReportSchema } from "../../protocol/inbox/wire.ts";
import { check } from "../../protocol/json.ts";
import { duration } from "../config/units.ts";
import type { InboxWorker } from "../kinds/inbox/inboxes.ts";
import { readJson } from "./http/body.ts";
import { callerOf, type Door, expectMethod, type RequestContext } from "./http/request-context.ts";
import { json, problem } from "./http/respond.ts";

/** Proxies commonly give up on a silent request after a minute. */
const MOST_WAIT_MS = 55_000;

export const inboxRoutes: Record<string, Door> = {
  "/inbox/:agent/claim": { serve: serveClaim, refuse: problem },
  "/inbox/:agent/leases/:lease": { serve: serveReport, refuse: problem },
};

async function serveClaim(request: RequestContext): Promise<Response> {
  const { req } = request.c;
  const shift = shiftOf(request);
  const wait = readWait(req.query("wait"));
  const body = check(wantedSchema, await readJson(request, { ifEmpty: {} }), "INVALID_PARAMS", "claim");
  const named = ["skill", "skills"].flatMap((name) => req.queries(name) ?? []).flatMap((list) => list.split(","));
  const skills = [...(body.skills ?? []), ...named];
  const wanted = check(wantedSchema, { ...body, skills }, "INVALID_PARAMS", "claim");
  const claim = await request.core.inboxes.claim(shift, wanted, { wait, signal: req.raw.signal });
  return claim ? json(claim, 200, { "cache-control": "no-store" }) : new Response(null, { status: 204 });
}

async function serveReport(request: RequestContext): Promise<Response> {
  const shift = shiftOf(request);
  const report = check(workReportSchema, await readJson(request), "INVALID_PARAMS", "report");
  return json(await request.core.inboxes.report(shift, request.c.req.param("lease") ?? "", report));
}

/** Who may not work here is refused before the body is read. */
function shiftOf(request: RequestContext): InboxWorker {
  expectMethod(request.c, "POST");
  const shift = { agent: request.c.req.param("agent") ?? "", worker: callerOf(request) };
  request.core.inboxes.admit(shift);
  return shift;
}

function readWait(given = "0"): number {
  const wait = /^0+(m?s)?$/.test(given) ? 0 : duration.safeParse(given).data;
  if (wait === undefined) throw new WaybillError("INVALID_PARAMS", "wait is a duration with its unit, such as 25s.");
  return Math.min(wait, MOST_WAIT_MS);
}
