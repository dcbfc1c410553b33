/** A model agent's limits on steps, tokens and cost. The task's own clock limits its time. */
import * as z from "zod";
import { WaybillError } from "../../../protocol/errors.ts";
import type { JsonObject } from "../../../protocol/json.ts";
import type { WorkflowContext } from "../workflow/context.ts";
import type { ModelSetup } from "./setup.ts";

/** Providers refuse a `max_tokens` above their model's limit. No model's limit is lower than this. */
const SAFE_MAX_TOKENS = 4096;

/** What the journal keeps of the cost of a model's reply. */
export const replyUsage = z.object({
  ending: z.enum(["stop", "length", "refusal"]),
  tokens: z.number(),
  cost: z.number(),
});

/** The replies of a model among some entries of a task's journal. */
export function repliesIn(entries: JsonObject): z.output<typeof replyUsage>[] {
  return Object.values(entries).flatMap((entry) => replyUsage.safeParse(entry).data ?? []);
}

export class Budgets {
  readonly #setup: ModelSetup;
  readonly #workflow: WorkflowContext;
  readonly #used = { steps: 0, tokens: 0, cost: 0 };

  constructor(setup: ModelSetup, workflow: WorkflowContext) {
    this.#setup = setup;
    this.#workflow = workflow;
  }

  /** Counts a step of this task, also one that is replayed. */
  count({ tokens, cost }: { tokens: number; cost: number }): void {
    this.#used.steps++;
    this.#used.tokens += tokens;
    this.#used.cost += cost;
  }

  /** Throws if a budget is used up. Returns the token limit for the next reply, or undefined if plenty are left. */
  async allowance(): Promise<number | undefined> {
    const { name, agent } = this.#setup;
    const { maxSteps, maxCost = Infinity } = agent;
    if (this.#used.steps >= maxSteps) {
      throw new WaybillError("STEP_LIMIT", `${name} has no answer after ${maxSteps} steps (agents.${name}.maxSteps).`);
    }
    if (this.#used.cost >= maxCost) {
      throw new WaybillError("COST_LIMIT", `${name} has spent the ${maxCost} that it may (agents.${name}.maxCost).`);
    }
    const { left, refusal } = await this.#tokens();
    if (left <= 0) throw refusal;
    return left < SAFE_MAX_TOKENS ? left : undefined;
  }

  /** The error for a reply that was cut off, by our budget or else by the model's own limit. */
  async cutOffError(): Promise<WaybillError> {
    const { name } = this.#setup;
    const { left, refusal } = await this.#tokens();
    if (left <= 0) return refusal;
    const advice = "Raise max_tokens in its params, or give the model a larger context.";
    const message = `The reply of ${name} was cut off at its model's limit of length (agents.${name}.model). ${advice}`;
    return new WaybillError("TOKEN_LIMIT", message, { reason: "LENGTH" });
  }

  /** The tighter of two token budgets: the agent's own, and the one that its task tree shares. */
  async #tokens(): Promise<{ left: number; refusal: WaybillError }> {
    const { name, agent } = this.#setup;
    const own = (agent.maxTokens ?? Infinity) - this.#used.tokens;
    const shared = (await this.#workflow.tokensLeft()) ?? Infinity;
    const message =
      own < shared
        ? `${name} has used its ${agent.maxTokens} tokens (agents.${name}.maxTokens).`
        : "The request has used its tokens (limits.tokens, or the budget of its handle).";
    return { left: Math.min(own, shared), refusal: new WaybillError("TOKEN_LIMIT", message) };
  }
}
