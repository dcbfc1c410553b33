import type { Listing } from "../../../cards/catalog.ts";
import { STATE } from "../../../protocol/a2a/model.ts";
import { messageOf, WaybillError } from "../../../protocol/errors.ts";
import type { JsonObject } from "../../../protocol/json.ts";
import type { Agent, Call, Inquiry, Remote, Report } from "../../agents/agent.ts";
import type { AgentDirectory } from "../../agents/directory.ts";
import type { SemanticRouter } from "../../agents/routing/semantic-router.ts";
import type { Keyring } from "../../auth/keys/keyring.ts";
import type { Board } from "../../board/board.ts";
import { NOTHING } from "../../boundary/allowance.ts";
import type { Deposits } from "../../boundary/markers/deposits.ts";
import { markersIn } from "../../boundary/markers/mentions.ts";
import type { Log } from "../../io/log.ts";
import type { Vault } from "../../io/vault.ts";
import { conducting } from "../../kinds/workflow/agent.ts";
import type { Workflow } from "../../kinds/workflow/workflow.ts";
import type { Settings } from "../../settings.ts";
import type { Failed, Reported } from "../../tasks/events.ts";
import type { Store } from "../../tasks/store.ts";
import { type StoredRemote, type TaskRecord, targetOf, type Work } from "../../tasks/task.ts";
import { traceFieldsFor, traceIdOf } from "../../tasks/trace.ts";
import type { Children } from "../children.ts";
import { Handovers, outOfHops } from "../handover/handovers.ts";
import type { MiddlewareChain } from "../middleware/chain.ts";
import type { Placing, Pools } from "../pools/pools.ts";
import { allowanceOnReturn, partiesOf } from "./allowances.ts";
import { clearFor, permitFor, sourceOfMarkers } from "./clear-request.ts";
import { type Asking, inquire } from "./inquiries.ts";
import { messageFor, type Payload, payloadFor } from "./payload.ts";
import { type HandoffInput, type PreparedHandoff, prepareHandoff } from "./prepare.ts";
import { stripReports, withoutSecrets } from "./strip-reports.ts";

const STOP_TIMEOUT_MS = 10_000;

export interface HandoffsOptions {
  settings(): Settings;
  directory: AgentDirectory;
  semanticRouter: SemanticRouter;
  pools: Pools;
  middleware: MiddlewareChain;
  keyring: Keyring;
  vault: Vault;
  deposits: Deposits;
  store: Store;
  board: Board;
  children(): Children;
  log: Log;
}

export interface Resuming {
  signal: AbortSignal;
  /** On a shared store, resolves once the task is sure to be this node's still. If it is not, `signal` aborts. */
  assure?(): Promise<void>;
}

export interface Sending extends Omit<Placing, "pinned">, Resuming {
  /** Stores a handoff, and resolves once it is durable. */
  record(
    sent: { handoff: Work & { number: number }; leads?: boolean; amended?: TaskRecord["amended"] },
    prepared?: PreparedHandoff,
  ): Promise<unknown>;
}

/** The two ways out to an agent, both through the boundary: `send` for work, and `ask` for the rest. */
export class Handoffs {
  readonly #options: HandoffsOptions;
  readonly #handovers: Handovers;

  constructor(options: HandoffsOptions) {
    this.#options = options;
    this.#handovers = new Handovers(options);
  }

  /** Hands off a task's latest turn: team, middleware, policy, seal, record, adapter. */
  async send(task: TaskRecord, { signal, assure, onWait, record }: Sending): Promise<AsyncIterable<Reported>> {
    const { settings, directory, pools, middleware, store, vault } = this.#options;
    const { owner, contextId, route, conversation } = task;
    const target = targetOf(task).agent;
    if (task.chain.hops <= 0) throw outOfHops([...task.chain.path, target]);
    const pin = task.continues && !conversation ? await store.pin(owner, contextId, route.agent) : undefined;
    // A pool chooses by its members' skills, so one of them must have answered once.
    if (!conversation && !directory.catalog.get(target)?.profile) await directory.listing(target);
    const isPooled = !conversation && settings().config.agents.get(target)?.pool !== undefined;
    const source = isPooled ? await sourceOfMarkers(task, this.#options) : undefined;
    const agent = await pools.place(task, { pinned: source ?? pin?.agent, signal, onWait });

    const listing = await directory.listing(agent, conversation && task.id);
    const taker = directory.agent(agent, conversation && task.id);
    if ("conduct" in taker) return this.#engage(task, listing, taker, { signal, assure, record });
    const payload = payloadFor(task, listing);
    if ("question" in payload) {
      const question = { status: { state: STATE.inputRequired, parts: payload.question } };
      return stripReports([question], { task, boundary: settings().boundary, vault, allowance: NOTHING });
    }
    const stored = conversation?.remote ?? (pin?.agent === agent ? { contextId: pin.contextId } : undefined);
    const remote = stored && (await this.#unlock(stored));
    const reports = await middleware.send({ task, agent, signal }, payload, (payload) =>
      this.#deliver({ task, agent, remote, ...payload }, { signal, assure, record }),
    );
    return this.#handovers.read(reports, { task, agent, number: (task.handoff?.number ?? 0) + 1 });
  }

  async #deliver(input: HandoffInput, { signal, assure, record }: Omit<Sending, "onWait">) {
    const { task, agent, remote } = input;
    const { directory } = this.#options;
    const party = directory.party(agent, task.conversation && task.id);
    const outgoing = await clearFor(input, party, this.#options);
    const { sealed, prepared } = await prepareHandoff(input, outgoing, this.#options);
    const reserved = await this.#adapter(agent, task.id).reserve?.(sealed, task);
    // Until the agent has taken this turn, its task id would lead a restart to the turn before.
    const handoff = {
      number: prepared.handoff.number,
      agent,
      remote: reserved ? { taskId: reserved.taskId } : remote && { contextId: remote.contextId },
    };
    try {
      await record({ handoff }, prepared);
    } catch (error) {
      // A place that can't be given up now lapses at the deadline.
      if (reserved) await this.stop(task, handoff).catch(() => {});
      throw error;
    }
    const call = await this.#callFor(task, signal);
    if (assure) await assure();
    signal.throwIfAborted();
    if (sealed.hasSecrets) {
      const { address, isChild, secrets } = directory.party(agent, task.id);
      if (address !== party.address) throw new WaybillError("AGENT_UNREACHABLE", `${agent} has just been replaced.`);
      if (isChild) secrets.give(outgoing.secrets);
    }
    return this.#returning({ task, agent, call, known: remote }, this.#adapter(agent, task.id).send(sealed, call));
  }

  /** Finds a task's work at its agent again. */
  async resume(task: TaskRecord, { signal, assure }: Resuming): Promise<AsyncIterable<Reported>> {
    if (assure) await assure();
    const { handoff } = task;
    const agent = handoff && this.#options.directory.agent(handoff.agent, task.id);
    if (handoff && agent && "conduct" in agent) {
      const sent = agent.isSealed ? await this.#options.store.handoff(task.id, handoff.number) : undefined;
      const remote = await this.#unlock(handoff.remote ?? {});
      const engagement = { task, agent: handoff.agent, conductor: agent, remote, handle: sent?.handle, signal };
      const own = await conducting(engagement, this.#options);
      const reports = agent.isSealed ? this.#options.middleware.resume(engagement, own) : own;
      return this.#handovers.read(reports, { task, ...handoff });
    }
    if (!handoff?.remote || !agent || "conduct" in agent || !agent.resume) {
      throw new WaybillError("INVALID_AGENT_RESPONSE", `${handoff?.agent} left the task unfinished.`);
    }
    const call = await this.#callFor(task, signal);
    const reported = agent.resume(await this.#unlock(handoff.remote), call);
    const own = this.#returning({ task, agent: handoff.agent, call }, reported);
    const reports = this.#options.middleware.resume({ task, agent: handoff.agent, signal }, own);
    return this.#handovers.read(reports, { task, ...handoff });
  }

  async stop(task: TaskRecord, { agent, remote = {} }: Work): Promise<void> {
    if ("conduct" in this.#options.directory.agent(agent, task.id))
      return this.#options.children().dismiss(task, remote.taskId);
    const call = await this.#callFor(task, AbortSignal.timeout(STOP_TIMEOUT_MS));
    const secrets = this.#options.directory.party(agent, task.id).secrets.follow(call);
    await this.#adapter(agent, task.id)
      .cancel?.(await this.#unlock(remote), call)
      .catch((error: unknown) => {
        throw withoutSecrets(error, this.#options.settings().boundary, { secrets: secrets() });
      });
  }

  /** Puts an inquiry that is not work to an agent, such as reading a resource. It leaves no task. */
  ask(inquiry: Inquiry, asking: Asking): Promise<JsonObject> {
    return inquire(inquiry, asking, this.#options);
  }

  /** What was thrown during a handoff, as an event that may be stored and shown. */
  failure(task: TaskRecord, error: unknown): Failed {
    const { settings, log } = this.#options;
    if (error instanceof WaybillError) {
      const { code, message, reason } = error;
      return { type: "failed", code, ...settings().boundary.strip({ message, reason }).value };
    }
    const fields = { task: task.id, agent: targetOf(task).agent, trace_id: traceIdOf(task) };
    log("error", `A handoff failed: ${messageOf(error)}`, fields);
    return { type: "failed", code: "INTERNAL", message: "The gateway failed at this task. Its log says why." };
  }

  /** Hands off to a conductor. Its work is named after the handoff that began it. */
  async #engage(task: TaskRecord, listing: Listing, conductor: Workflow, sending: Omit<Sending, "onWait">) {
    const { signal, assure, record } = sending;
    const agent = listing.name;
    const number = (task.handoff?.number ?? 0) + 1;
    const handoff = { number, agent, remote: task.conversation?.remote ?? { taskId: String(number) } };
    const remote = await this.#unlock(handoff.remote);
    const message = conductor.isSealed ? messageFor(task, listing) : undefined;
    const deliver = async (payload?: Payload) => {
      const input = payload && { ...payload, task, agent, remote };
      const drawn = input && (await prepareHandoff(input, permitFor(input, this.#options.directory), this.#options));
      const earlier = task.conversation && task.amended;
      const turn = task.conversation ? task.turns.length - 1 : 0;
      const amended = payload && payload !== message ? { ...earlier, [turn]: payload.content } : earlier;
      const engagement = { task: { ...task, amended }, agent, conductor, remote, handle: drawn?.sealed.handle, signal };
      const reports = await conducting(engagement, this.#options);
      await record({ handoff, leads: true, amended }, drawn?.prepared);
      if (assure) await assure();
      return reports;
    };
    const reports = await (message
      ? this.#options.middleware.send({ task, agent, signal }, message, deliver)
      : deliver());
    return this.#handovers.read(reports, { task, ...handoff });
  }

  #adapter(name: string, task?: string): Agent {
    const agent = this.#options.directory.agent(name, task);
    if ("conduct" in agent) throw new WaybillError("METHOD_NOT_FOUND", `${name} takes tasks alone.`);
    return agent;
  }

  #returning(
    { task, agent, call, known }: { task: TaskRecord; agent: string; call: Call; known?: Remote },
    reports: AsyncIterable<Report>,
  ) {
    const { settings, directory, vault, deposits } = this.#options;
    const { boundary } = settings();
    const party = directory.party(agent, task.id);
    let sent: Set<string> | undefined;
    const isEcho = (marker: string) => {
      sent ??= new Set(task.turns.flatMap(({ content }) => markersIn(content, boundary.names).map(({ text }) => text)));
      return sent.has(marker);
    };
    return stripReports(reports, {
      task,
      boundary,
      vault,
      known,
      signal: call.signal,
      allowance: allowanceOnReturn(agent, task, directory),
      secrets: party.secrets.follow(call),
      depositor: deposits.depositor(partiesOf(task, party), isEcho),
    });
  }

  async #callFor(task: TaskRecord, signal: AbortSignal): Promise<Call> {
    const token = task.token && (await this.#options.vault.unlock(task.token));
    return { caller: task.owner, token, trace: traceFieldsFor(task), signal };
  }

  async #unlock({ state, ...remote }: StoredRemote): Promise<Remote> {
    return state ? { ...remote, state: await this.#options.vault.unlock(state) } : remote;
  }
}
