/** What pipelines and forks do alike with a step: begin it, take its result, and end with it. */

import type { Offer } from "../../../cards/catalog.ts";
import { dataOf, STATE, textOf } from "../../../protocol/a2a/model.ts";
import { hasCode, WaybillError } from "../../../protocol/errors.ts";
import type { AgentDirectory } from "../../agents/directory.ts";
import { chooseOffer } from "../../agents/routing/route.ts";
import type { Board } from "../../board/board.ts";
import type { Reference } from "../../board/references.ts";
import type { Report } from "../../boundary/report.ts";
import { kindOf } from "../../config/agents.ts";
import { stepArguments, stepCondition } from "../../config/expressions/steps.ts";
import type { TeamStep } from "../../config/kinds/team.ts";
import { outputOf, takeApart } from "../../tasks/results.ts";
import { handoversOf, referencesOf, type TaskRecord } from "../../tasks/task.ts";
import { refused, type Settled, type Started, type WorkflowContext } from "../workflow/context.ts";
import { contentOf, factsOf, type StepInput, type StepResult } from "./step-input.ts";

export interface TeamSetup {
  name: string;
  directory: AgentDirectory;
  board: Board;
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

  /** Gives nothing where `when` skips the step. Each `take` is a task of its own. */
  async begin(workflow: WorkflowContext, given: Omit<StepInput, "request">, take = 1): Promise<Started | undefined> {
    const { name, agent, skill } = this.step;
    const input = { ...given, request: workflow.request };
    const facts = factsOf(input, workflow.task.owner);
    if (this.#when && !this.#when(facts)) return undefined;
    try {
      const offer = await this.#offer(workflow);
      return await workflow.start({
        step: take === 1 ? name : `${name}.${take}`,
        source: name,
        target: { agent, skill: offer?.id ?? skill },
        content: contentOf(input, offer ? offer.skill.tool : this.#unseenTool(), this.#arguments?.(facts)),
        references: this.#references(workflow, given.results),
      });
    } catch (error) {
      if (workflow.signal.aborted || !(error instanceof WaybillError)) throw error;
      return refused(error);
    }
  }

  /** Whether the team goes on without the step's result: it is `optional`, or its agent's `onFailure` says so. */
  isExcused(settled: Settled): boolean {
    return !hasResult(settled) && (this.step.optional || settled.state === STATE.completed);
  }

  /** The step's result, in the form that `pass` gives it. */
  async passed(workflow: WorkflowContext, { parts, task }: Settled): Promise<StepResult> {
    const { name: source, agent, pass } = this.step;
    const data = task && finalDataOf(task);
    if (pass === "value" || !task) return { source, parts, data };
    if (pass === "stream") return { source, parts, data, reference: { task: task.id, agent } };
    const { key, version, sha256 } = await workflow.retrying(() =>
      this.#team.board.createOutput(`output/${agent}/${task.id}`, { source, parts }, this.#writing(workflow)),
    );
    return { source, parts: [{ data: { key, version } }], output: parts, data, reference: { key, version, sha256 } };
  }

  /** Leaves word on the board of a failure that the team went on from. */
  async recordFailure(workflow: WorkflowContext, settled: Settled): Promise<void> {
    const { name: step, agent } = this.step;
    const failure = { step, agent, task: settled.task?.id, ...errorOf(settled), message: reasonOf(settled) };
    const key = `failures/${workflow.task.root}/${workflow.task.id}/${step}`;
    await workflow.retrying(() => this.#team.board.create(key, failure, this.#writing(workflow)));
  }

  /** Ends the team with the step's failure. */
  failure(settled: Settled, preface = ""): Report {
    const text = `${preface}Step ${this.step.name} of ${this.#team.name} failed: ${reasonOf(settled)}`;
    const status = { state: STATE.failed, parts: [{ text }] };
    return { keep: [], status, error: errorOf(settled), metadata: settled.task?.metadata };
  }

  #writing({ task }: WorkflowContext) {
    return { author: this.#team.name, owner: task.owner };
  }

  /** Those that the team was handed, where its own policy lets them on, and those of the results. */
  #references({ task }: WorkflowContext, results: readonly StepResult[]): Reference[] {
    const { boundary } = this.#team.directory.config(this.#team.name);
    const handed = boundary.context.includes("refs") ? referencesOf(task) : [];
    return [...handed, ...results.flatMap(({ reference }) => reference ?? [])];
  }

  #unseenTool(): "unseen" | undefined {
    const { directory } = this.#team;
    const members = directory.members(this.step.agent).map((member) => directory.config(member));
    return members.every((member) => kindOf(member).speaksMcp) ? "unseen" : undefined;
  }

  /** An agent that has never answered gets its task all the same, so that its `onFailure` applies. */
  async #offer(workflow: WorkflowContext): Promise<Offer | undefined> {
    const { agent, skill } = this.step;
    try {
      const listing = await this.#team.directory.listing(agent);
      // A skill that is missing is its task's to refuse: the step may have finished while it was there.
      if (skill !== undefined) return listing.offer(skill);
      return chooseOffer(listing, listing.offers, undefined, takeApart(workflow.request.parts).own);
    } catch (error) {
      if (hasCode(error, "AGENT_UNREACHABLE")) return undefined;
      throw error;
    }
  }
}

export function hasResult({ state, error }: Settled): boolean {
  return state === STATE.completed && !error;
}

/** Ends the team as one of its steps ended. */
export function endingAs({ task, artifacts }: Settled): Report {
  const { parts, metadata } = task?.status.message ?? {};
  return { keep: artifacts, status: { state: STATE.completed, parts, metadata }, metadata: task?.metadata };
}

export function endingWithout(team: string): Report {
  return { keep: [], status: { state: STATE.completed, parts: [{ text: `No step of ${team} gave a result.` }] } };
}

function finalDataOf(task: TaskRecord): unknown {
  const last = handoversOf(task).at(-1);
  return last && dataOf(outputOf({ ...task, artifacts: task.artifacts.slice(last.artifacts) }));
}

function errorOf({ state, error }: Settled): NonNullable<Report["error"]> {
  return error ?? { code: state === STATE.canceled ? "CANCELED" : "AGENT_ERROR" };
}

function reasonOf({ state, parts }: Settled): string {
  return textOf(parts) || (state === STATE.canceled ? "it was canceled." : "no reason given.");
}
