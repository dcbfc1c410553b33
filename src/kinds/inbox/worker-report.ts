import { STATE } from "../../../protocol/a2a/model.ts";
import type { WorkReport } from "../../../protocol/inbox/wire.ts";
import { NOTHING } from "../../boundary/allowance.ts";
import type { ContextBoundary } from "../../boundary/boundary.ts";
import type { Report } from "../../boundary/report.ts";

/**
 * A worker's report as it waits for its task, in the vault. It passes the boundary on its way from there, under terms
 * that only the task knows. The worker's access `token` is not among those, so that is stripped here.
 */
export function reportOf({ state, parts: said = [] }: WorkReport, boundary: ContextBoundary, token?: string): Report {
  const terms = { secrets: token ? [token] : [], allowance: { ...NOTHING, reach: "configured" as const } };
  const parts = token ? boundary.admit({ parts: said }, terms).value.parts : said;
  if (state !== STATE.completed) return { status: { state, parts } };
  return { artifacts: [{ artifact: { artifactId: "result", parts } }], status: { state } };
}
