import { sha256 } from "../../../protocol/encoding.ts";
import type { Agent, AgentSetup, Call } from "../../agents/agent.ts";
import type { AgentDirectory } from "../../agents/directory.ts";
import type { Cleared, Content } from "../../boundary/boundary.ts";
import { withhold } from "../../boundary/markers/held.ts";
import type { Remote } from "../../boundary/report.ts";
import { kindOf } from "../../config/agents.ts";
import type { Children } from "../../dispatch/children.ts";
import { permitFor } from "../../dispatch/handoff/clear-request.ts";
import { wholeOf } from "../../dispatch/handoff/payload.ts";
import type { TaskTree } from "../../dispatch/tree.ts";
import type { Engine } from "../../tasks/engine/engine.ts";
import type { TaskStore } from "../../tasks/store.ts";
import { type Chain, handoversOf, type TaskRecord } from "../../tasks/task.ts";
import { WorkflowContext } from "./context.ts";
import type { Workflow } from "./workflow.ts";

export interface WorkflowServices {
  directory: AgentDirectory;
  engine: Engine;
  store: TaskStore;
  children: Children;
  tree: TaskTree;
}

/** Wraps a workflow as an agent. Sending, answering and resuming all replay the workflow. */
export function workflowAgent(workflow: Workflow, { name, config }: AgentSetup, services: WorkflowServices): Agent {
  const { directory, engine, store, children, tree } = services;

  async function* replay({ taskId: round, ...remote }: Remote = {}, { task: id = "", signal }: Call) {
    const task = await engine.latest(id);
    if (!task?.handoff || round === undefined) throw new Error(`The work of ${name} is not on record.`);
    const sent = kindOf(config).staysInside ? undefined : await store.handoff(id, task.handoff.number);
    const turns = task.turns.map((turn, index) => ({ ...turn, content: task.amended?.[index] ?? turn.content }));
    const context = new WorkflowContext({
      task: { ...task, turns },
      request: requestOf(task),
      chain: sent ? await chainBelow(task.chain, name, sent.handle) : task.chain,
      remote: { ...remote, taskId: round },
      children,
      tree,
      signal,
    });
    yield* context.follow(workflow.run);
  }

  /** The caller's first request, after middleware and filtered by the workflow's boundary policy. */
  function requestOf(task: TaskRecord): Cleared<Content> {
    const whole = wholeOf(task, handoversOf(task).at(-1)?.turns ?? 1);
    const asked = task.amended?.[0] ?? whole.content;
    // In a pool, a secret may have been held for another member.
    const content = task.held ? withhold(asked) : asked;
    return permitFor({ task, agent: name, offer: undefined, ...whole, content }, directory).permitted;
  }

  return {
    describe: workflow.describe,
    derivedHealth: workflow.derivedHealth,
    send: ({ remote }, call) => replay(remote, call),
    resume: replay,
    cancel: ({ taskId: round }, { task: id = "", caller: owner }) => tree.dismiss({ id, owner }, round),
  };
}

/** The chain that the steps of a workflow with a handle of its own inherit. */
async function chainBelow({ path, parents, hops, tokens }: Chain, agent: string, handle: string): Promise<Chain> {
  return { path: [...path, agent], parents: [...parents, await sha256(handle)], hops: hops - 1, tokens };
}
