import type { Agent } from "../../agents/agent.ts";
import type { Report } from "../../boundary/report.ts";
import type { WorkflowContext } from "./context.ts";

/**
 * The port for agents that work through other agents. A workflow keeps nothing in memory. After a restart, and after
 * each answer to a question, `run` is replayed from the start, and starting a step again returns the one that an
 * earlier run started.
 */
export interface Workflow extends Pick<Agent, "describe" | "derivedHealth"> {
  /** Returns the report that ends the task. The steps that are still at work then are canceled. */
  run(context: WorkflowContext): Promise<Report>;
}
