import { askFor, fitArguments } from "../../cards/arguments.ts";
import type { Offer } from "../../cards/catalog.ts";
import { STATE } from "../../protocol/a2a/model.ts";
import { sha256, shortHash } from "../../protocol/encoding.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { Caller } from "../access/callers.ts";
import type { Cleared, Content } from "../boundary/boundary.ts";
import { permit } from "../boundary/policy.ts";
import type { Finding } from "../boundary/sweep.ts";
import type { Keyring } from "../keys/keyring.ts";
import type { Log } from "../log.ts";
import type { Roster } from "../routing/roster.ts";
import { chooseOffer } from "../routing/route.ts";
import type { Settings } from "../settings.ts";
import type { Failed, Reported } from "../tasks/events.ts";
import type { Papers } from "../tasks/live-task.ts";
import type { Store } from "../tasks/store.ts";
import type { Handoff, StoredRemote, TaskRecord } from "../tasks/task.ts";
import type { Pools } from "../teams/pools.ts";
import type { Call, Inquiry, Remote, Report } from "./agent.ts";
import { returning } from "./returning.ts";
import { type Sealed, seal } from "./seal.ts";
import { ticketUrl } from "./tickets.ts";

const STOP_TIMEOUT_MS = 10_000;

export interface HandoffsOptions {
  settings(): Settings;
  roster: Roster;
  pools: Pools;
  keyring: Keyring;
  store: Store;
  log: Log;
}

/** Stores a handoff, and resolves once it is durable. */
export type Recorder = (handoff: Handoff, papers: Papers) => Promise<unknown>;

/** The two ways out to an agent, both through the boundary: `send` for work, and `ask` for the rest. */
export class Handoffs {
  readonly #options: HandoffsOptions;

  constructor(options: HandoffsOptions) {
    this.#options = options;
  }

  /** Hands off a task's latest turn: policy, seal, record, adapter. */
  async *send(task: TaskRecord, signal: AbortSignal, record: Recorder): AsyncGenerator<Reported> {
    const { roster, pools, store } = this.#options;
    if (task.chain.hops <= 0) {
      throw new WaybillError("HOP_LIMIT", "The request has used up its hops (limits.hops). Look for a loop of agents.");
    }
    const pin =
      task.continues && !task.handoff ? await store.pin(task.owner, task.contextId, task.route.agent) : undefined;
    const agent = task.handoff?.agent ?? (await pools.place(task.route, pin?.agent));
    const remote = task.handoff?.remote ?? (pin?.agent === agent ? { contextId: pin.contextId } : undefined);

    const load = await this.#load(task, agent);
    if ("question" in load)
      return yield* this.#returning(task, [{ status: { state: STATE.inputRequired, parts: load.question } }]);

    const { sealed, papers } = await this.#seal(task, { ...load, agent, remote });
    // Until the agent has taken this turn, its task id would lead a restart to the turn before.
    await record({ number: papers.handoff.number, agent, remote: remote && { contextId: remote.contextId } }, papers);
    signal.throwIfAborted();
    yield* this.#returning(task, roster.agent(agent).send(sealed, await this.#callFor(task, signal)), sealed.remote);
  }

  /** Finds a task's work at its agent again. */
  async *resume(task: TaskRecord, signal: AbortSignal): AsyncGenerator<Reported> {
    const { handoff } = task;
    const agent = handoff && this.#options.roster.agent(handoff.agent);
    if (!handoff?.remote || !agent?.resume) {
      throw new WaybillError("INVALID_AGENT_RESPONSE", `${handoff?.agent} left the task unfinished.`);
    }
    yield* this.#returning(task, agent.resume(await this.#unlock(handoff.remote), await this.#callFor(task, signal)));
  }

  async stop(task: TaskRecord, { agent, remote = {} }: Handoff): Promise<void> {
    const call = await this.#callFor(task, AbortSignal.timeout(STOP_TIMEOUT_MS));
    await this.#options.roster.agent(agent).cancel?.(await this.#unlock(remote), call);
  }

  /** Puts an inquiry that is not work to an agent, such as reading a resource. It leaves no task. */
  async ask(
    name: string,
    inquiry: Inquiry,
    { caller, signal }: { caller: Caller; signal: AbortSignal },
  ): Promise<JsonObject> {
    const { boundary } = this.#options.settings();
    const secrets = caller.credential ? [caller.credential] : [];
    const agent = this.#options.roster.agent(name);
    if (!agent.ask) throw new WaybillError("METHOD_NOT_FOUND", `${name} has no ${inquiry.method}.`);
    try {
      const answer = await agent.ask(boundary.inquiry(inquiry, secrets), {
        caller: caller.name,
        token: caller.isToken ? caller.credential : undefined,
        signal,
      });
      return boundary.answer(answer, secrets);
    } catch (error) {
      if (!(error instanceof WaybillError)) throw error;
      throw new WaybillError(error.code, boundary.strip(error.message, secrets).value, { reason: error.reason });
    }
  }

  /** What was thrown during a handoff, as an event that may be stored and shown. */
  failure(task: TaskRecord, error: unknown): Failed {
    const { settings, log } = this.#options;
    if (error instanceof WaybillError) {
      return {
        type: "failed",
        code: error.code,
        ...settings().boundary.strip({ message: error.message, reason: error.reason }).value,
      };
    }
    log("error", `A handoff failed: ${messageOf(error)}`, { task: task.id, agent: task.route.agent });
    return { type: "failed", code: "INTERNAL", message: "The gateway failed at this task. Its log says why." };
  }

  /** What goes to the agent. A tool's arguments are gathered over turns, and asked for until they are whole. */
  async #load({ route, turns, handoff }: TaskRecord, agent: string) {
    const first = turns[0];
    const latest = turns.at(-1);
    if (!first || !latest) throw new Error("A task has no turn.");
    const listing = await this.#options.roster.listing(agent);
    const offer = chooseOffer(listing, listing.offers, route.skill, first.content.parts);
    const tool = offer?.skill.tool;
    if (!tool || handoff) return { offer, content: latest.content, findings: latest.findings };

    const messages = turns.map((turn) => turn.content.parts);
    const { args, missing } = fitArguments(tool, messages);
    if (missing.length > 0) return { question: askFor(tool, missing) };
    return {
      offer,
      content: { ...first.content, parts: [{ data: args }] },
      findings: turns.flatMap((turn) => turn.findings),
    };
  }

  async #seal(task: TaskRecord, load: Load): Promise<{ sealed: Sealed; papers: Papers }> {
    const { roster, keyring, store } = this.#options;
    const { agent, offer, findings } = load;
    const config = roster.config(agent);
    const policies = [...new Set([task.route.agent, agent])].map((name) => ({
      agent: name,
      policy: roster.config(name).boundary,
    }));
    const content = policies.reduce(
      (so, to) =>
        permit(so, findings, {
          ...to,
          tool: offer?.skill.tool && offer.tool,
          question: task.handoff && task.turns.at(-2)?.reply?.parts,
        }),
      load.content,
    );

    const number = (task.handoff?.number ?? 0) + 1;
    const previous = task.handoff && (await store.handoff(task.id, task.handoff.number));
    const url = config.a2a ?? config.mcp;
    const now = Date.now();
    const deadline = Math.ceil(task.clock.deadline / 1000);
    const tickets: Record<string, string> = {};
    const { handoff: sealed, blobs } = await seal(content, {
      claims: {
        iat: Math.floor(now / 1000),
        exp: deadline,
        iss: task.issuer,
        sub: task.owner,
        to: agent,
        aud: config.audience ?? (url ? new URL(url).origin : agent),
        task: task.id,
        contextId: task.contextId,
        path: task.chain.path,
        parents: previous ? [...task.chain.parents, await sha256(previous.handle)] : task.chain.parents,
        budget: { hops: task.chain.hops - 1, deadline, tokens: task.chain.tokens },
      },
      signer: keyring.signer,
      oversize: policies.some(({ policy }) => policy.oversize === "reject") ? "reject" : "spill",
      blobUrl: (digest) => ticketUrl({ task, number, tickets }, digest),
      held: task.held ? await keyring.vault.unlock(task.held) : [],
      messageId: `${task.turns.at(-1)?.messageId}.${shortHash(task.owner)}${task.id.slice(-12)}`,
      skill: offer?.skill,
      remote: load.remote && (await this.#unlock(load.remote)),
    });
    const handoff = { task: task.id, number, owner: task.owner, agent, handle: sealed.handle, tickets };
    return {
      sealed,
      papers: { handoff: { ...handoff, outcome: STATE.working, stripped: findings, startedAt: now }, blobs },
    };
  }

  async *#returning(
    task: TaskRecord,
    reports: AsyncIterable<Report> | Report[],
    known?: Remote,
  ): AsyncGenerator<Reported> {
    const {
      settings,
      keyring: { vault },
    } = this.#options;
    const secrets = task.token ? [await vault.unlock(task.token)] : [];
    yield* returning(reports, { task, settings: settings(), vault, secrets, known });
  }

  async #callFor({ owner, token }: TaskRecord, signal: AbortSignal): Promise<Call> {
    return { caller: owner, token: token && (await this.#options.keyring.vault.unlock(token)), signal };
  }

  async #unlock({ state, ...remote }: StoredRemote): Promise<Remote> {
    return state ? { ...remote, state: await this.#options.keyring.vault.unlock(state) } : remote;
  }
}

interface Load {
  agent: string;
  offer: Offer | undefined;
  content: Cleared<Content>;
  findings: Finding[];
  remote: StoredRemote | undefined;
}
