/** The port for agents that work through other agents. */
import type { Agent, Report } from "../../agents/agent.ts";
import type { WorkflowContext } from "./context.ts";

/**
 * A conductor keeps nothing in memory. After a restart, and after each answer to a question, `conduct` runs again
 * from its first line, and the steps that it starts again turn out to be the ones that it started before.
 */
export interface Workflow extends Pick<Agent, "describe" | "close"> {
  /** It is no team, but has words of its own. So a handoff to it is sealed, and what it reports passes the boundary. */
  isSealed?: boolean;
  /** Gives the report that ends the task. The steps that are still at work then are canceled. */
  conduct(workflow: WorkflowContext): Promise<Report>;
}
