/** What pipelines and forks do alike with a step: begin it, take its result, and end with it. */
import type { Offer } from "../../../cards/catalog.ts";
import { dataOf, STATE, textOf } from "../../../protocol/a2a/model.ts";
import { hasCode, WaybillError } from "../../../protocol/errors.ts";
import type { Report } from "../../agents/agent.ts";
import type { Roster } from "../../agents/directory.ts";
import { chooseOffer } from "../../agents/routing/route.ts";
import type { Board } from "../../board/board.ts";
import { stepArguments, stepCondition } from "../../config/expressions/steps.ts";
import type { Step } from "../../config/kinds/team.ts";
import type { Reference } from "../../dispatch/handoff/references.ts";
import { outputOf, takeApart } from "../../tasks/results.ts";
import { handoversOf, referencesOf, type TaskRecord } from "../../tasks/task.ts";
import { type Crew, refused, type Settled, type Started } from "../workflow/context.ts";
import { type Briefing, contentOf, factsOf, type Passed } from "./step-input.ts";

export interface TeamSetup {
  name: string;
  roster(): Roster;
  board: Board;
}

/** One step of a team, with its CEL compiled. */
export class Stage {
  readonly step: Step;
  readonly #team: TeamSetup;
  readonly #when: ReturnType<typeof stepCondition> | undefined;
  readonly #arguments: ReturnType<typeof stepArguments> | undefined;

  constructor(step: Step, team: TeamSetup) {
    this.step = step;
    this.#team = team;
    this.#when = step.when === undefined ? undefined : stepCondition(step.when);
    this.#arguments = step.arguments === undefined ? undefined : stepArguments(step.arguments);
  }

  /** Gives nothing where `when` skips the step. Each `take` is a task of its own. */
  async begin(crew: Crew, given: Omit<Briefing, "request">, take = 1): Promise<Started | undefined> {
    const { name, agent, skill } = this.step;
    const briefing = { ...given, request: crew.request };
    const facts = factsOf(briefing, crew.task.owner);
    if (this.#when && !this.#when(facts)) return undefined;
    try {
      const offer = await this.#offer(crew);
      return await crew.start({
        step: take === 1 ? name : `${name}.${take}`,
        source: name,
        target: { agent, skill: offer?.id ?? skill },
        content: contentOf(briefing, offer ? offer.skill.tool : this.#unseenTool(), this.#arguments?.(facts)),
        references: this.#references(crew, given.results),
      });
    } catch (error) {
      if (crew.signal.aborted || !(error instanceof WaybillError)) throw error;
      return refused(error);
    }
  }

  /** Whether the team goes on without the step's result: it is `optional`, or its agent's `onFailure` says so. */
  isExcused(settled: Settled): boolean {
    return !hasResult(settled) && (this.step.optional || settled.state === STATE.completed);
  }

  /** The step's result, in the form that `pass` gives it. */
  async passed(crew: Crew, { parts, task }: Settled): Promise<Passed> {
    const { name: source, agent, pass } = this.step;
    const data = task && finalDataOf(task);
    if (pass === "value" || !task) return { source, parts, data };
    if (pass === "stream") return { source, parts, data, reference: { task: task.id, agent } };
    const { key, version, sha256 } = await crew.patiently(() =>
      this.#team.board.createOutput(`output/${agent}/${task.id}`, { source, parts }, this.#writing(crew)),
    );
    return { source, parts: [{ data: { key, version } }], output: parts, data, reference: { key, version, sha256 } };
  }

  /** Leaves word on the board of a failure that the team went on from. */
  async recordFailure(crew: Crew, settled: Settled): Promise<void> {
    const { name: step, agent } = this.step;
    const failure = { step, agent, task: settled.task?.id, ...errorOf(settled), message: reasonOf(settled) };
    const key = `failures/${crew.task.root}/${crew.task.id}/${step}`;
    await crew.patiently(() => this.#team.board.create(key, failure, this.#writing(crew)));
  }

  /** Ends the team with the step's failure. */
  failure(settled: Settled, preface = ""): Report {
    const text = `${preface}Step ${this.step.name} of ${this.#team.name} failed: ${reasonOf(settled)}`;
    const status = { state: STATE.failed, parts: [{ text }] };
    return { keep: [], status, error: errorOf(settled), metadata: settled.task?.metadata };
  }

  #writing({ task }: Crew) {
    return { author: this.#team.name, owner: task.owner };
  }

  /** Those that the team was handed, where its own policy lets them on, and those of the results. */
  #references({ task }: Crew, results: readonly Passed[]): Reference[] {
    const { boundary } = this.#team.roster().config(this.#team.name);
    const handed = boundary.context.includes("refs") ? referencesOf(task) : [];
    return [...handed, ...results.flatMap(({ reference }) => reference ?? [])];
  }

  #unseenTool(): "unseen" | undefined {
    const roster = this.#team.roster();
    const members = roster.members(this.step.agent).map((member) => roster.config(member));
    return members.every(({ mcp, command }) => mcp ?? command) ? "unseen" : undefined;
  }

  /** An agent that has never answered gets its task all the same, so that its `onFailure` applies. */
  async #offer(crew: Crew): Promise<Offer | undefined> {
    const { agent, skill } = this.step;
    try {
      const listing = await this.#team.roster().listing(agent);
      // A skill that is missing is its task's to refuse: the step may have finished while it was there.
      if (skill !== undefined) return listing.offer(skill);
      return chooseOffer(listing, listing.offers, undefined, takeApart(crew.request.parts).own);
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
