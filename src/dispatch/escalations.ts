import type { Offer } from "../../cards/catalog.ts";
import { splitName } from "../../cards/catalog.ts";
import { violation } from "../../cards/schema.ts";
import type { Part } from "../../protocol/a2a/model.ts";
import { STATE } from "../../protocol/a2a/model.ts";
import { canonicalJson } from "../../protocol/canonical.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { toJson } from "../../protocol/json-text/number.ts";
import type { AgentDirectory } from "../agents/directory.ts";
import type { Caller } from "../auth/callers/caller.ts";
import type { Hold } from "../io/memory/hold.ts";
import type { Settings } from "../settings.ts";
import type { Engine } from "../tasks/engine/engine.ts";
import type { TaskPage } from "../tasks/engine/reader.ts";
import type { FailureAction } from "../tasks/events.ts";
import type { Position } from "../tasks/store.ts";
import type { TaskRecord } from "../tasks/task.ts";
import type { FailurePolicy } from "./failure-policy.ts";
import { outputSchemaOf, payloadFor } from "./handoff/payload.ts";
import type { Pools } from "./pools/pools.ts";
import { notFound } from "./tasks.ts";

/** `since` names the escalation that the operator has read, since a task may fail again. */
export type Resolution = { since?: string } & (
  | { action: "retry" | "fail" }
  | { action: "reroute"; to: string }
  | { action: "answer"; parts: Part[] }
);

export interface EscalationsOptions {
  settings(): Settings;
  engine: Engine;
  directory: AgentDirectory;
  failurePolicy: FailurePolicy;
  pools: Pools;
}

/** The tasks that wait for an operator, whoever owns them. */
export class Escalations {
  readonly #options: EscalationsOptions;

  constructor(options: EscalationsOptions) {
    this.#options = options;
  }

  list(page: { limit: number; after?: Position }, hold: Hold): Promise<TaskPage> {
    return this.#options.engine.reader.page(
      { ...page, phase: "escalated", state: STATE.working },
      { omit: ["artifacts"], hold },
    );
  }

  async resolve(operator: Caller, id: string, order: Resolution): Promise<TaskRecord> {
    const resolved = await this.#options.engine.change(id, (task) => {
      if (task.phase !== "escalated" || task.pending)
        throw new WaybillError("CONFLICT", "The task is not waiting for an operator.");
      if ((order.since ?? task.status.timestamp) !== task.status.timestamp) {
        throw new WaybillError("CONFLICT", "The task has been tried again since, and has failed anew. Read it again.");
      }
      return [{ type: "resolved", failureAction: this.#actionFor(operator, task, order), by: operator.name }];
    });
    if (!resolved) throw notFound();
    return resolved;
  }

  #actionFor({ credential }: Caller, task: TaskRecord, order: Resolution): FailureAction {
    const { failurePolicy, settings } = this.#options;
    switch (order.action) {
      case "fail":
        return { type: "fail" };
      case "retry":
        return failurePolicy.ordered(task, undefined, Date.now());
      case "answer": {
        const { parts } = settings().boundary.admit(
          { parts: order.parts },
          { secrets: credential ? [credential] : [] },
        ).value;
        this.#assertFitsCall(task, parts);
        return { type: "answer", parts };
      }
      case "reroute":
        if (!settings().config.agents.has(splitName(order.to).agent)) {
          throw new WaybillError("INVALID_PARAMS", "There is no such agent to reroute to. /agents lists them.");
        }
        if (task.held)
          throw new WaybillError("INVALID_PARAMS", "The task holds a secret that only its own agent may have.");
        this.#assertTakesWork(splitName(order.to).agent);
        return this.#fittingReroute(task, failurePolicy.ordered(task, order.to, Date.now()));
    }
  }

  #assertTakesWork(agent: string): void {
    const { settings, pools } = this.#options;
    const health = pools.health(agent);
    const why = settings().membership.draining.has(agent)
      ? `${agent} is draining.`
      : health.state === "down" && health.problem;
    if (why) throw new WaybillError("CONFLICT", `${why} The task keeps waiting.`);
  }

  #assertFitsCall(task: TaskRecord, parts: Part[]): void {
    const schema = outputSchemaOf(task, this.#options.directory);
    const [data, another] = parts.filter((part) => part.data !== undefined);
    const problem = schema && (data && !another ? violation(schema, data.data) : "It needs exactly one data part.");
    if (problem) throw refusal(`The caller's client would refuse this answer, by the tool's outputSchema. ${problem}`);
  }

  /** An agent that has never answered has no skills that we know of, and can be tried unless a schema must be met. */
  #fittingReroute(task: TaskRecord, action: FailureAction): FailureAction {
    if (action.type !== "reroute") return action;
    const { directory } = this.#options;
    const { agent, skill } = action.target;
    const listing = directory.catalog.get(agent);
    const rerouted = { ...task, conversation: undefined, detours: [...(task.detours ?? []), action.target] };
    let offer: Offer | undefined;
    try {
      offer = listing?.profile && !listing.profile.needsLogin ? payloadFor(rerouted, listing).offer : undefined;
    } catch (error) {
      throw refusal(`${agent} can't take the task. ${messageOf(error)}`);
    }
    const schema = outputSchemaOf(task, directory);
    if (!schema || isSameSchema(schema, offer?.tool.outputSchema)) return action;
    const name = skill ?? offer?.id;
    throw refusal(
      `The caller's client would refuse the result of ${agent}${name ? `/${name}` : ""}, which has another outputSchema.`,
    );
  }
}

function refusal(why: string): WaybillError {
  return new WaybillError("INVALID_PARAMS", `${why} The task keeps waiting.`);
}

/** Whether two schemas differ only in what they say to people. */
function isSameSchema(one: JsonObject, other: JsonObject | undefined): boolean {
  const isProse = (key: string, value: unknown) =>
    ["title", "description", "$schema"].includes(key) && typeof value === "string";
  const bare = (schema: unknown) =>
    canonicalJson(JSON.parse(toJson(schema), (key, value: unknown) => (isProse(key, value) ? undefined : value)));
  return other !== undefined && bare(one) === bare(other);
}
