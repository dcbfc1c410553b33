/** The way to a conductor, which works inside the gateway through the tasks under its own. */

import { sha256 } from "../../../protocol/encoding.ts";
import type { Remote } from "../../agents/agent.ts";
import type { AgentDirectory } from "../../agents/directory.ts";
import type { Keyring } from "../../auth/keys/keyring.ts";
import { NOTHING } from "../../boundary/allowance.ts";
import { withhold } from "../../boundary/markers/held.ts";
import type { Children } from "../../dispatch/children.ts";
import { permitFor } from "../../dispatch/handoff/clear-request.ts";
import { wholeOf } from "../../dispatch/handoff/payload.ts";
import { passReports, stripReports } from "../../dispatch/handoff/strip-reports.ts";
import type { Settings } from "../../settings.ts";
import type { Reported } from "../../tasks/events.ts";
import { type Chain, handoversOf, type TaskRecord } from "../../tasks/task.ts";
import { WorkflowContext } from "./context.ts";
import type { Workflow } from "./workflow.ts";

export interface ConductingOptions {
  settings(): Settings;
  directory: AgentDirectory;
  keyring: Keyring;
  children(): Children;
}

export interface Engagement {
  task: TaskRecord;
  agent: string;
  conductor: Workflow;
  remote: Remote;
  /** A team has none. */
  handle: string | undefined;
  signal: AbortSignal;
}

/** A conductor's reports. Its policy is applied at once, and its work begins when they are first read. */
export async function conducting(
  { task, agent, conductor, remote: { taskId, ...remote }, handle, signal }: Engagement,
  { directory, settings, keyring, children }: ConductingOptions,
): Promise<AsyncIterable<Reported>> {
  if (taskId === undefined) throw new Error(`The work of ${agent} has no name.`);
  const whole = wholeOf(task, handoversOf(task).at(-1)?.turns ?? 1);
  // In a pool, a secret may have been held for another member.
  const content = task.held ? withhold(task.amended?.[0] ?? whole.content) : (task.amended?.[0] ?? whole.content);
  const { permitted: request } = permitFor({ task, agent, offer: undefined, ...whole, content }, directory);
  const turns = task.turns.map((turn, index) => ({ ...turn, content: task.amended?.[index] ?? turn.content }));
  const chain = handle === undefined ? task.chain : await below(task.chain, agent, handle);
  const workflow = new WorkflowContext({
    task: { ...task, turns },
    children: children(),
    request,
    chain,
    remote: { ...remote, taskId },
    signal,
  });
  const { vault } = keyring;
  if (!conductor.isSealed) return passReports(workflow.follow(conductor), vault);
  return stripReports(workflow.follow(conductor), { task, boundary: settings().boundary, vault, allowance: NOTHING });
}

async function below({ path, parents, hops, tokens }: Chain, agent: string, handle: string): Promise<Chain> {
  return { path: [...path, agent], parents: [...parents, await sha256(handle)], hops: hops - 1, tokens };
}
