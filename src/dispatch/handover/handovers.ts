/** Finds the handover in an agent's reports, and settles where it leads. `tasks/transitions/handover.ts` then moves the task. */

import { splitName } from "../../../cards/catalog.ts";
import { type Part, STATE, textOf } from "../../../protocol/a2a/model.ts";
import { sha256 } from "../../../protocol/encoding.ts";
import { hasCode, WaybillError } from "../../../protocol/errors.ts";
import type { AgentDirectory } from "../../agents/directory.ts";
import { type Routing, routeByContent, routeByName } from "../../agents/routing/route.ts";
import type { SemanticRouter } from "../../agents/routing/semantic-router.ts";
import { Grants } from "../../auth/callers/grants.ts";
import { handsOffTo, hasHandovers } from "../../auth/delegation-rights.ts";
import type { Board } from "../../board/board.ts";
import { verifyReferences } from "../../board/references.ts";
import type { Config } from "../../config/schema.ts";
import type { Optional, Settings } from "../../settings.ts";
import type { Onward, Reported } from "../../tasks/events.ts";
import { takeApart } from "../../tasks/results.ts";
import type { TaskStore } from "../../tasks/store.ts";
import { referencesOf, type Target, type TaskRecord, targetOf } from "../../tasks/task.ts";
import { outOfHops, type TaskTree } from "../tree.ts";
import { type Directive, liftDirective, readDirective } from "./directive.ts";

export interface HandoversOptions {
  settings(): Settings;
  directory: AgentDirectory;
  semanticRouter: SemanticRouter;
  store: TaskStore;
  board: Board;
  tree: TaskTree;
}

/** The handoff whose reports are read. */
export interface ReportSource {
  task: TaskRecord;
  agent: string;
  number: number;
}

export class Handovers implements Optional {
  readonly #options: HandoversOptions;

  constructor(options: HandoversOptions) {
    this.#options = options;
  }

  isConfigured(config: Config): boolean {
    return hasHandovers(config);
  }

  /** An agent's cleared reports, with its handover if it makes one. Without `handsOffTo`, a directive is plain data. */
  read(reports: AsyncIterable<Reported>, source: ReportSource): AsyncIterable<Reported> {
    const allowed = handsOffTo(this.#options.settings().config, [targetOf(source.task).agent, source.agent]);
    return allowed.length === 0 ? reports : this.#follow(reports, source, allowed);
  }

  async *#follow(reports: AsyncIterable<Reported>, source: ReportSource, allowed: string[]): AsyncGenerator<Reported> {
    let said = source.task.directive;
    for await (const report of reports) {
      const event = liftDirective(report);
      if (event.directive !== undefined) said = event.directive;
      if (said === undefined || event.report.status?.state !== STATE.completed) yield event;
      else yield { ...event, onward: await this.#settle(said, source, allowed).catch((error) => this.#refusal(error)) };
    }
  }

  async #settle(said: unknown, source: ReportSource, allowed: string[]): Promise<Onward> {
    const { settings, store, board } = this.#options;
    const { task, agent, number } = source;
    const directive = readDirective(said, agent);
    const { agent: to, skill } = await this.#route(directive, source, allowed);
    const { refs, ...brief } = directive.context ?? {};
    const { config, callers } = settings();
    const login = config.agents.get(agent)?.caller ?? config.agents.get(targetOf(task).agent)?.caller;
    const references = await verifyReferences(board, refs, {
      caller: callers.named(login),
      handed: referencesOf(task),
    });
    const hops = await this.#spendHop(source, to);
    // A team has no handle of its own.
    const handle = (await store.handoff(task.id, number))?.handle;
    const { path, parents } = task.chain;
    const { timeout, idleTimeout } = config.agents.get(to) ?? {};
    return {
      target: { agent: to, skill },
      brief,
      references,
      chain: {
        ...task.chain,
        hops,
        path: [...path, agent],
        parents: handle ? [...parents, await sha256(handle)] : parents,
      },
      timeout,
      idleTimeout,
    };
  }

  /** Returns the hops that a task has left after a handover. A child task's hop comes out of its root's budget. */
  async #spendHop({ task, agent }: ReportSource, to: string): Promise<number> {
    const isRoot = task.parent === undefined;
    const shared = await this.#options.tree.spend(task, isRoot ? {} : { hops: 1 });
    const own = task.chain.hops - 1;
    const left = Math.min(own, isRoot ? shared.hops - 1 : shared.hops);
    if (left <= 0) throw outOfHops([...task.chain.path, agent, to]);
    return isRoot ? own : left;
  }

  async #route({ to, skill, context }: Directive, { task, agent }: ReportSource, allowed: string[]): Promise<Target> {
    const { directory, semanticRouter, settings } = this.#options;
    const grants = new Grants(allowed);
    const caller = { name: task.owner, admin: false, grants };
    const open = [...directory.catalog.keys()].filter((name) => grants.reveals(name));
    const having = skill === undefined ? [] : open.filter((name) => directory.catalog.get(name)?.offer(skill));
    const [only, another] = having.length > 0 ? having : open;
    const named = to === undefined ? { agent: another ? undefined : only, skill } : splitName(to);
    const wanted = skill ?? named.skill;
    const refuse = (what: string) =>
      new WaybillError(
        "HANDOVER_REFUSED",
        `${agent} may not hand over to ${JSON.stringify(what)}. Its handsOffTo has ${allowed.join(", ")}.`,
      );

    if (named.agent !== undefined && !open.includes(named.agent)) throw refuse(named.agent);
    if (wanted !== undefined) {
      const at = named.agent ?? having[0];
      const offer = directory.catalog.get(at ?? "")?.offer(wanted);
      if (offer && !grants.covers(offer)) throw refuse(`${offer.agent}/${offer.id}`);
      return routeByName(directory, caller, wanted, at);
    }
    const [request] = task.turns;
    const routing = { directory, semanticRouter, config: settings().config, caller, agent: named.agent };
    const briefed = [context?.remaining, context?.summary].map((field) => [field].flat().filter(isText).join("\n"));
    return firstRoute(routing, [
      ...briefed.map((text) => [{ text }]).filter(textOf),
      takeApart(request?.content.parts ?? []).own,
    ]);
  }

  #refusal(error: unknown): Onward {
    if (!(error instanceof WaybillError) || error.code === "SHUTTING_DOWN") throw error;
    return { refusal: { code: error.code, message: this.#options.settings().boundary.strip(error.message).value } };
  }
}

/** Routes by the first content that leads anywhere. The default agent is the last resort. */
async function firstRoute(routing: Omit<Routing, "parts">, [parts = [], ...rest]: Part[][]): Promise<Target> {
  const route = routeByContent({ ...routing, parts });
  if (rest.length === 0) return route;
  const found = await route.catch((error: unknown) => {
    if (!hasCode(error, "NO_ROUTE", "UNKNOWN_SKILL")) throw error;
  });
  return found && found.by !== "default" ? found : firstRoute(routing, rest);
}

function isText(value: unknown): value is string {
  return typeof value === "string";
}
