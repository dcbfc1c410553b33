import { WaybillError } from "../../protocol/errors.ts";
import { wantedSchema, workReportSchema } from "../../protocol/inbox/wire.ts";
import { check } from "../../protocol/json.ts";
import { duration } from "../config/units.ts";
import type { Shift } from "../kinds/inbox/inboxes.ts";
import { readJson } from "./http/body.ts";
import { callerOf, type Door, expectMethod, type Visit } from "./http/request-context.ts";
import { json, problem } from "./http/respond.ts";

/** Proxies commonly give up on a silent request after a minute. */
const MOST_WAIT_MS = 55_000;

export const inboxRoutes: Record<string, Door> = {
  "/inbox/:agent/claim": { serve: serveClaim, refuse: problem },
  "/inbox/:agent/leases/:lease": { serve: serveReport, refuse: problem },
};

async function serveClaim(visit: Visit): Promise<Response> {
  const { req } = visit.c;
  const shift = shiftOf(visit);
  const wait = readWait(req.query("wait"));
  const body = check(wantedSchema, await readJson(visit, { ifEmpty: {} }), "INVALID_PARAMS", "claim");
  const named = ["skill", "skills"].flatMap((name) => req.queries(name) ?? []).flatMap((list) => list.split(","));
  const skills = [...(body.skills ?? []), ...named];
  const wanted = check(wantedSchema, { ...body, skills }, "INVALID_PARAMS", "claim");
  const claim = await visit.core.inboxes.claim(shift, wanted, { wait, signal: req.raw.signal });
  return claim ? json(claim, 200, { "cache-control": "no-store" }) : new Response(null, { status: 204 });
}

async function serveReport(visit: Visit): Promise<Response> {
  const shift = shiftOf(visit);
  const report = check(workReportSchema, await readJson(visit), "INVALID_PARAMS", "report");
  return json(await visit.core.inboxes.report(shift, visit.c.req.param("lease") ?? "", report));
}

/** Who may not work here is refused before the body is read. */
function shiftOf(visit: Visit): Shift {
  expectMethod(visit.c, "POST");
  const shift = { agent: visit.c.req.param("agent") ?? "", worker: callerOf(visit) };
  visit.core.inboxes.admit(shift);
  return shift;
}

function readWait(given = "0"): number {
  const wait = /^0+(m?s)?$/.test(given) ? 0 : duration.safeParse(given).data;
  if (wait === undefined) throw new WaybillError("INVALID_PARAMS", "wait is a duration with its unit, such as 25s.");
  return Math.min(wait, MOST_WAIT_MS);
}
