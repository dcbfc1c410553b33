/** What pipelines and forks share: starting a step, taking its result, and ending the team with it. */

import type { Offer } from "../../../cards/catalog.ts";
import { dataOf, STATE, textOf } from "../../../protocol/a2a/model.ts";
import { hasCode } from "../../../protocol/errors.ts";
import type { AgentDirectory } from "../../agents/directory.ts";
import { chooseOffer } from "../../agents/routing/route.ts";
import type { Board } from "../../board/board.ts";
import type { Reference } from "../../board/references.ts";
import type { Report } from "../../boundary/report.ts";
import { kindOf } from "../../config/agents.ts";
import { stepArguments, stepCondition } from "../../config/expressions/steps.ts";
import type { TeamStep } from "../../config/kinds/team.ts";
import { labelsOfResult } from "../../dispatch/policies/labels.ts";
import type { Settings } from "../../settings.ts";
import { outputOf, takeApart } from "../../tasks/results.ts";
import { agentMetadataOf, artifactsOf, handoversOf, referencesOf, type TaskRecord } from "../../tasks/task.ts";
import { hasResult, type Settled, type Started, type WorkflowContext } from "../workflow/context.ts";
import { contentOf, factsOf, type StepInput, type StepResult } from "./step-input.ts";

export interface TeamSetup {
  name: string;
  directory: AgentDirectory;
  board: Board;
  settings(): Settings;
}

/** One step of a team, with its CEL compiled. */
export class Stage {
  readonly step: TeamStep;
  readonly #team: TeamSetup;
  readonly #when: ReturnType<typeof stepCondition> | undefined;
  readonly #arguments: ReturnType<typeof stepArguments> | undefined;

  constructor(step: TeamStep, team: TeamSetup) {
    this.step = step;
    this.#team = team;
    this.#when = step.when === undefined ? undefined : stepCondition(step.when);
    this.#arguments = step.arguments === undefined ? undefined : stepArguments(step.arguments);
  }

  /** Returns undefined if `when` skips the step. Each `attempt` is a task of its own. */
  async begin(workflow: WorkflowContext, given: Omit<StepInput, "request">, attempt = 1): Promise<Started | undefined> {
    const { name, agent, skill } = this.step;
    const input = { ...given, request: workflow.request };
    const facts = () => factsOf(input, workflow.task.owner);
    if (this.#when && !this.#when(facts())) return undefined;
    const step = attempt === 1 ? name : `${name}.${attempt}`;
    try {
      const offer = await this.#offer(workflow);
      return await workflow.start({
        step,
        source: name,
        target: { agent, skill: offer?.id ?? skill },
        content: contentOf(input, offer ? offer.skill.tool : this.#unseenTool(), this.#arguments?.(facts())),
        references: this.#references(workflow, given.sent === "previous" ? given.results.slice(-1) : given.results),
      });
    } catch (error) {
      return workflow.refused({ step, agent }, error);
    }
  }

  /** Whether the team goes on without the step's result: it is `optional`, or its agent's `onFailure` says so. */
  tolerates(settled: Settled): boolean {
    return !hasResult(settled) && (this.step.optional || settled.state === STATE.completed);
  }

  /** The step's result, in the form that `pass` asks for. */
  async resultOf(workflow: WorkflowContext, { parts, task }: Settled): Promise<StepResult> {
    const { name: source, agent, pass } = this.step;
    const data = task && finalDataOf(task);
    if (pass === "value" || !task) return { source, parts, data };
    if (pass === "stream") return { source, parts, data, reference: { task: task.id, agent } };
    const { key, version, sha256 } = await workflow.retrying(() =>
      this.#team.board.createOutput(
        `output/${agent}/${task.id}`,
        { source, parts },
        this.#writeOptions(workflow, task),
      ),
    );
    return { source, parts: [{ data: { key, version } }], output: parts, data, reference: { key, version, sha256 } };
  }

  /** Records on the board a failure that the team continued after. */
  async recordFailure(workflow: WorkflowContext, settled: Settled): Promise<void> {
    const { name: step, agent } = this.step;
    const failure = { step, agent, task: settled.task?.id, ...errorOf(settled), message: reasonOf(settled) };
    const key = `failures/${workflow.task.root}/${workflow.task.id}/${step}`;
    await workflow.retrying(() => this.#team.board.create(key, failure, this.#writeOptions(workflow, settled.task)));
  }

  /** Ends the team with the step's failure. */
  failure(settled: Settled, preface = ""): Report {
    const text = `${preface}Step ${this.step.name} of ${this.#team.name} failed: ${reasonOf(settled)}`;
    const status = { state: STATE.failed, parts: [{ text }] };
    return { keep: [], status, error: errorOf(settled), metadata: settled.task && agentMetadataOf(settled.task) };
  }

  #writeOptions({ task }: WorkflowContext, step: TaskRecord | undefined) {
    const seen = this.#team.board.seen.union(step?.chain.seen, step && labelsOfResult(step));
    return { author: this.#team.name, owner: task.owner, seen };
  }

  /** The references that the team was handed, if its policy passes them on, and those of the results. */
  #references({ task }: WorkflowContext, results: readonly StepResult[]): Reference[] {
    const { boundary } = this.#team.directory.config(this.#team.name);
    const handed = boundary.context.includes("refs") ? referencesOf(task) : [];
    return [...handed, ...results.flatMap(({ reference }) => reference ?? [])];
  }

  #unseenTool(): "unseen" | undefined {
    const { directory } = this.#team;
    const members = directory.members(this.step.agent).map((member) => directory.config(member));
    return members.every((member) => kindOf(member).hasOnlyTools) ? "unseen" : undefined;
  }

  /** Returns undefined for an agent that has never answered. It still gets its task, so that `onFailure` applies. */
  async #offer(workflow: WorkflowContext): Promise<Offer | undefined> {
    const { agent, skill } = this.step;
    try {
      const listing = await this.#team.directory.listing(agent);
      // The step's task refuses a missing skill. On a replay, the step may have finished while the skill existed.
      if (skill !== undefined) return listing.offer(skill);
      return chooseOffer(listing, listing.offers, undefined, takeApart(workflow.request.parts).own);
    } catch (error) {
      if (hasCode(error, "AGENT_UNREACHABLE")) return undefined;
      throw error;
    }
  }
}

/** Completes the team with the result of one of its steps. */
export function completeWith({ task, artifacts }: Settled): Report {
  const { parts, metadata } = task?.status.message ?? {};
  return {
    keep: artifacts,
    status: { state: STATE.completed, parts, metadata },
    metadata: task && agentMetadataOf(task),
  };
}

export function completeEmpty(team: string): Report {
  return { keep: [], status: { state: STATE.completed, parts: [{ text: `No step of ${team} gave a result.` }] } };
}

function finalDataOf(task: TaskRecord): unknown {
  const last = handoversOf(task).at(-1);
  return last && dataOf(outputOf({ ...task, artifacts: artifactsOf(task).slice(last.artifacts) }));
}

function errorOf({ state, error }: Settled): NonNullable<Report["error"]> {
  return error ?? { code: state === STATE.canceled ? "CANCELED" : "AGENT_ERROR" };
}

function reasonOf({ state, parts }: Settled): string {
  return textOf(parts) || (state === STATE.canceled ? "it was canceled." : "no reason given.");
}
