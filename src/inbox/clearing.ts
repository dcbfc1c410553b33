import { STATE } from "../../protocol/a2a/model.ts";
import type { WorkReport } from "../../protocol/inbox/wire.ts";
import type { ContextBoundary, Terms } from "../boundary/boundary.ts";
import { release } from "../boundary/held.ts";
import type { Report } from "../handoff/agent.ts";

/**
 * A worker's report as it may wait for its task. What `allow` lets through stays in it, so it belongs in the vault.
 * It passes the boundary once more on its way to the task, under terms that only the task knows.
 */
export function clearReport(
  { state, parts = [] }: WorkReport,
  boundary: ContextBoundary,
  { secrets, allow }: Omit<Terms, "held">,
): Report {
  if (state !== STATE.completed) {
    const { value, findings } = boundary.admit({ parts }, { secrets });
    const stripped = findings.map((finding) => ({ ...finding, path: `/status/message${finding.path}` }));
    return { status: { state, parts: value.parts }, stripped };
  }
  const held: string[] = [];
  const result = { artifacts: [{ artifact: { artifactId: "result", parts } }], status: { state } };
  const crossing = boundary.wayBack("", { secrets, allow, held }).clear(result).at(-1);
  return { ...release(crossing?.value, held), stripped: crossing?.findings };
}
