import { splitName } from "../../cards/catalog.ts";
import type { Part } from "../../protocol/a2a/model.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { Caller } from "../auth/callers/callers.ts";
import type { Settings } from "../settings.ts";
import type { Engine } from "../tasks/engine/engine.ts";
import type { Recourse } from "../tasks/events.ts";
import type { Position, Store } from "../tasks/store.ts";
import type { TaskRecord } from "../tasks/task.ts";
import type { Recourses } from "./failure-policy.ts";
import { notFound, readPage, type TaskPage } from "./tasks.ts";

export type Order =
  { action: "retry" | "fail" } | { action: "reroute"; to: string } | { action: "answer"; parts: Part[] };

export interface EscalationsOptions {
  settings(): Settings;
  engine: Engine;
  store: Store;
  recourses: Recourses;
}

/** The tasks that wait for an operator, whoever owns them. */
export class Escalations {
  readonly #options: EscalationsOptions;

  constructor(options: EscalationsOptions) {
    this.#options = options;
  }

  list(page: { limit: number; after?: Position }): Promise<TaskPage> {
    return readPage(this.#options, { ...page, phase: "escalated" });
  }

  async resolve(operator: Caller, id: string, order: Order): Promise<TaskRecord> {
    const resolved = await this.#options.engine.change(id, (task) => {
      if (task.phase !== "escalated") throw new WaybillError("CONFLICT", "The task is not waiting for an operator.");
      return [{ type: "resolved", recourse: this.#recourseFor(operator, task, order) }];
    });
    if (!resolved) throw notFound();
    return resolved;
  }

  #recourseFor({ credential }: Caller, task: TaskRecord, order: Order): Recourse {
    const { recourses, settings } = this.#options;
    switch (order.action) {
      case "fail":
        return { type: "fail" };
      case "retry":
        return recourses.ordered(task, undefined, Date.now());
      case "answer":
        return {
          type: "answer",
          parts: settings().boundary.admit({ parts: order.parts }, { secrets: credential ? [credential] : [] }).value
            .parts,
        };
      case "reroute":
        if (!settings().config.agents.has(splitName(order.to).agent)) {
          throw new WaybillError("INVALID_PARAMS", "There is no such agent to reroute to. /agents lists them.");
        }
        if (task.held)
          throw new WaybillError("INVALID_PARAMS", "The task holds a secret that only its own agent may have.");
        return recourses.ordered(task, order.to, Date.now());
    }
  }
}
