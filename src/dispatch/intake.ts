import { assertFits, fitArguments } from "../../cards/arguments.ts";
import type { Offer } from "../../cards/catalog.ts";
import { type Part, STATE, textOf } from "../../protocol/a2a/model.ts";
import { isoTime, newId } from "../../protocol/encoding.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { pick } from "../../protocol/json.ts";
import { toJson } from "../../protocol/json-text/number.ts";
import type { Tool } from "../../protocol/mcp/tool.ts";
import { inTurns, type Sliced } from "../../protocol/slices.ts";
import type { AgentDirectory } from "../agents/directory.ts";
import { routeByContent, routeByName } from "../agents/routing/route.ts";
import type { SemanticRouter } from "../agents/routing/semantic-router.ts";
import type { Caller } from "../auth/callers/caller.ts";
import { hasHandovers } from "../auth/delegation-rights.ts";
import type { Board } from "../board/board.ts";
import { type Reference, verifyReferences } from "../board/references.ts";
import type { Allowance } from "../boundary/allowance.ts";
import { withAllArguments } from "../boundary/allowance.ts";
import type { Content } from "../boundary/boundary.ts";
import { Held, releasing } from "../boundary/markers/held.ts";
import { type Finding, MAX_FINDINGS } from "../boundary/stripping/sweep.ts";
import { MAX_PRIORITY } from "../config/sections/access.ts";
import type { Hold } from "../io/memory/hold.ts";
import { readContext, type SpanContext, withoutContext } from "../io/trace-context.ts";
import type { Vault } from "../io/vault.ts";
import type { Settings } from "../settings.ts";
import type { TaskEvent } from "../tasks/events.ts";
import type { TaskStore } from "../tasks/store.ts";
import {
  type Chain,
  type PushTarget,
  referencesOf,
  type Target,
  type TaskRecord,
  type TaskRoute,
  type Turn,
  targetOf,
  workOf,
} from "../tasks/task.ts";
import { parentOf } from "../tasks/trace.ts";
import { allowanceAtIntake } from "./handoff/allowances.ts";
import { argumentMessages } from "./handoff/payload.ts";
import { affinityOf, latestOf } from "./handover/context-affinity.ts";
import { cappedBy, chainFrom, readOwnKeys, withoutResultMark } from "./metadata.ts";
import { holdsOurOwn, mayAskAbout } from "./policies/secret-offers.ts";

/** A caller's message, as any door hands it in. */
export interface Submission extends Omit<Content, "context"> {
  caller: Caller;
  /** Our public URL, as this request sees it. */
  base: string;
  /** The agent at whose own address the message arrived. */
  agent?: string;
  /** The skill, where the door has chosen it. Else `waybill/skill` in the metadata may name one. */
  offer?: Offer;
  /** A message that repeats an id gets the task of the first, if it is for the same target. */
  messageId?: string;
  /** What a repeat is found by, where the `messageId` alone finds a task for another target. */
  repeatKey?: string;
  /** Whether the caller is a model that is told of a wait in words, and so may repeat its call. */
  getsNotices?: boolean;
  contextId?: string;
  /** The task whose question this answers. */
  taskId?: string;
  push?: PushTarget;
  /** The trace context from the request's headers. One in the message's metadata wins over it. */
  trace?: SpanContext;
  inherited?: Inherited;
  /** The count of the request that brought the message. The task takes over what it keeps. */
  hold?: Hold;
  /** The remaining fields are for the gateway's own submissions, which have been routed and stripped already. */
  route?: TaskRoute;
  references?: Reference[];
  findings?: Finding[];
  token?: TaskRecord["token"];
}

/** What a verified handle or a team passes on to the task that it starts. */
export interface Inherited {
  /** Names the work, in place of the `messageId`. */
  work: string;
  handleId?: string;
  received?: Turn["received"];
  parent?: TaskRecord;
  /** The login of the agent that delegates. */
  delegator?: Caller;
  /** Whether it goes on with a context. By default, if its parent does. */
  continues?: boolean;
  chain: Chain;
  deadline: number;
}

export interface IntakeOptions {
  settings(): Settings;
  directory: AgentDirectory;
  semanticRouter: SemanticRouter;
  store: TaskStore;
  board: Board;
  vault: Vault;
  /** Makes the span of a new task, if spans are exported. */
  spanUnder(parent: SpanContext | undefined): SpanContext | undefined;
  placeId?(id: string): string;
}

type DraftTurn = Omit<Turn, "content" | "findings"> & { content: Content };

/** Turns a submission into a task or an answer: strip, route, check. What it refuses leaves no task behind. */
export class Intake {
  readonly #options: IntakeOptions;

  constructor(options: IntakeOptions) {
    this.#options = options;
  }

  async open(submission: Submission): Promise<TaskRecord> {
    const {
      settings,
      directory,
      semanticRouter,
      store,
      vault,
      spanUnder,
      placeId = (id: string) => id,
    } = this.#options;
    const { config } = settings();
    const { caller, agent, offer, messageId, contextId, inherited } = submission;
    const { handle, context: brief, priority = 0 } = readOwnKeys(submission.metadata);

    const parent = inherited?.parent;
    const namedRoute = await this.namedRoute(submission);
    const draft = await this.#draft(submission, brief);
    // Routing may show a message to a model, so one that names no skill is routed without any of its secrets.
    let { turn, held } = await inTurns(
      this.#admit(draft, submission, allowanceAtIntake(namedRoute && { route: namedRoute }, directory)),
    );
    const { parts, metadata } = turn.content;
    const context =
      contextId === undefined || parent ? undefined : { config, directory, store, caller, agent, contextId };
    const earlier = context && (async () => (await latestOf(context))?.route.agent);
    const routing = Promise.resolve(
      namedRoute ?? routeByContent({ directory, config, semanticRouter, caller, agent, parts, metadata, earlier }),
    );
    // A secret that was let through is for the agent that was named.
    const mayFollowHandover = context && held.length === 0 && hasHandovers(config);
    const affinity = mayFollowHandover ? await affinityOf(context, routing) : undefined;
    const { route, detours } = affinity ?? { route: await routing };
    if (!namedRoute || affinity) {
      const allowance = allowanceAtIntake({ route, detours }, directory);
      const mayDiffer = affinity || turn.sightings || allowance.places.length > 0;
      if (mayDiffer) ({ turn, held } = await inTurns(this.#admit(draft, submission, allowance)));
    }
    const kin = { delegator: inherited?.delegator?.name, above: parent && aboveOf(parent) };
    if (
      turn.sightings &&
      mayAskAbout(turn.sightings, { ...kin, owner: caller.name, route, detours, turns: [turn] }, this.#options)
    ) {
      const allowance = withAllArguments(allowanceAtIntake({ route }, directory));
      const kept = await inTurns(this.#admit(draft, submission, allowance));
      if (!holdsOurOwn(kept.held, settings().boundary)) ({ turn, held } = kept);
    }
    if (!offer && !affinity) await this.#checkArguments(route, () => [turn.content.parts], held);

    const now = Date.now();
    const id = placeId(newId(now));
    const { timeout = Infinity, idleTimeout } = config.agents.get((detours?.[0] ?? route).agent) ?? {};
    const { taskTime, retention, replyBytes, reconnect } = config.limits;
    const limit = Math.min(now + taskTime, Math.round(inherited?.deadline ?? Infinity));
    return {
      id,
      owner: caller.name,
      sub: parent ? parent.sub : caller.sub,
      roles: parent ? parent.roles : caller.roles?.length ? caller.roles : undefined,
      contextId: contextId ?? newId(now),
      continues: inherited?.continues ?? parent?.continues ?? contextId !== undefined,
      messageId: inherited?.work ?? submission.repeatKey ?? messageId,
      root: parent?.root ?? id,
      parent: parent?.id,
      delegator: kin.delegator,
      above: kin.above,
      issuer: submission.base,
      route,
      detours,
      chain: inherited ? cappedBy(config.limits, inherited.chain) : chainFrom(handle, config.limits),
      priority: parent?.priority ?? Math.max(-MAX_PRIORITY, Math.min(priority, caller.maxPriority ?? MAX_PRIORITY)),
      createdAt: now,
      span: spanUnder(turn.trace),
      sequence: 0,
      phase: "queued",
      clock: {
        deadline: Math.min(limit, now + timeout),
        limit,
        reconnect,
        idleTimeout,
        heardAt: now,
        patience: retention,
      },
      turns: [turn],
      token: parent ? parent.token : await this.#tokenOf(caller),
      push: submission.push && [submission.push],
      held: held.length > 0 ? await vault.lock(held) : undefined,
      status: { state: STATE.submitted, timestamp: isoTime(now) },
      artifacts: [],
      room: replyBytes,
      findings: [],
    };
  }

  /** The route of a submission that names its skill. */
  namedRoute({ route, offer, metadata, caller, agent }: Submission): TaskRoute | Promise<TaskRoute> | undefined {
    if (route) return route;
    if (offer) return { agent: offer.agent, skill: offer.id, by: "skill" };
    const { skill } = readOwnKeys(metadata);
    return skill === undefined ? undefined : routeByName(this.#options.directory, caller, skill, agent);
  }

  async answer(task: TaskRecord, submission: Submission): Promise<TaskEvent & { type: "answered" }> {
    const { vault, directory } = this.#options;
    submission.caller.grants.assertCovers(task.route, directory.catalog.get(task.route.agent));
    const draft = await this.#draft(submission, readOwnKeys(submission.metadata).context);
    const earlier = task.held ? await vault.unlock(task.held) : [];
    const { turn, held } = await inTurns(this.#admit(draft, submission, allowanceAtIntake(task, directory), earlier));
    // If no agent has the task, the question was our own, and asked for missing arguments.
    if (!workOf(task)) {
      await this.#checkArguments(targetOf(task), (tool) => argumentMessages(task, [...task.turns, turn], tool), held);
    }
    const token = submission.token ?? (await this.#tokenOf(submission.caller));
    return { type: "answered", turn, token, held: held.length > 0 ? await vault.lock(held) : undefined };
  }

  #tokenOf({ credential, isToken }: Caller): Promise<TaskRecord["token"]> | undefined {
    return isToken && credential ? this.#options.vault.lock(credential) : undefined;
  }

  /** A message as a turn, before the boundary. */
  async #draft(submission: Submission, brief: Content["context"]): Promise<DraftTurn> {
    const { settings } = this.#options;
    const { caller, extensions, acceptedOutputModes, a2a, messageId, contextId, inherited } = submission;
    const mayBringResults = submission.route?.by === "step" || inherited?.handleId !== undefined;
    const parts = mayBringResults ? submission.parts : submission.parts.map(withoutResultMark);
    const secrets = secretsOf(caller);
    if (
      (messageId ?? contextId) &&
      settings().boundary.strip([messageId, contextId], { secrets }).findings.length > 0
    ) {
      throw new WaybillError("INVALID_PARAMS", "The messageId or the contextId holds a secret. Use a UUID.");
    }
    const context = pick(brief, (field) => field !== "refs");
    const vouched = brief?.refs === undefined ? [] : await this.#vouchFor(brief.refs, submission);
    const references = [...(submission.references ?? []), ...vouched];
    const metadata = withoutContext(submission.metadata);
    const content = { parts, metadata, context, extensions, acceptedOutputModes, a2a };
    return {
      messageId: messageId ?? newId(),
      handleId: inherited?.handleId,
      received: inherited?.received,
      trace: parentOf(this.#traceOf(submission, secrets), inherited?.parent),
      content,
      references: references.length > 0 ? references : undefined,
    };
  }

  *#admit(
    draft: DraftTurn,
    submission: Submission,
    allowance: Allowance,
    earlier: string[] = [],
  ): Sliced<{ turn: Turn; held: string[] }> {
    const held = new Held(earlier);
    const terms = { secrets: secretsOf(submission.caller), allowance, held };
    const { value, findings, sightings } = yield* this.#options.settings().boundary.admitting(draft.content, terms);
    const turn: Turn = {
      ...draft,
      content: value,
      findings: submission.findings ? [...findings, ...submission.findings].slice(0, MAX_FINDINGS) : findings,
      sightings: sightings.length > 0 ? sightings : undefined,
      reach: allowance.reach === "all" ? undefined : allowance.reach,
    };
    return { turn, held: held.values };
  }

  /** Drops a `tracestate` that holds a secret. With a marker in it, it would be of no use to its vendor. */
  #traceOf({ metadata, trace }: Submission, secrets: string[]): SpanContext | undefined {
    const sent = readContext(metadata) ?? trace;
    const isClean =
      !sent?.state || this.#options.settings().boundary.strip(sent.state, { secrets }).findings.length === 0;
    return isClean ? sent : { ...sent, state: undefined };
  }

  /** A delegator may refer to what it can read or was handed. A peer's refs name its own board, and are dropped. */
  async #vouchFor(refs: unknown, { caller, inherited }: Submission): Promise<Reference[]> {
    if (inherited?.handleId !== undefined) return [];
    const { delegator, parent } = inherited ?? {};
    return verifyReferences(this.#options.board, refs, {
      caller: delegator ?? caller,
      handed: parent && referencesOf(parent),
    });
  }

  async #checkArguments({ agent, skill }: Target, messages: (tool: Tool) => Part[][], held: string[]): Promise<void> {
    const offered = skill === undefined ? undefined : this.#options.directory.catalog.get(agent)?.offer(skill)?.skill;
    const tool = offered?.tool;
    if (!tool) return;
    const fit = fitArguments(tool, await inTurns(releasing(messages(tool), held)));
    assertFits(offered, fit);
    if (held.length === 0 || messages(tool).every((parts) => !textOf(parts))) return;
    // A secret in JSON text is held as it was spelled, and the handoff would put it into the data with its escapes.
    if (toJson(await inTurns(releasing(fitArguments(tool, messages(tool)).args, held))) !== toJson(fit.args)) {
      const message = `The JSON text for ${tool.name} holds a secret that would not arrive as written. Send a data part.`;
      throw new WaybillError("SECRET_IN_ARGUMENTS", message);
    }
  }
}

function secretsOf({ credential }: Caller): string[] {
  return credential ? [credential] : [];
}

function aboveOf({ delegator, above, turns }: TaskRecord): TaskRecord["above"] {
  const rules = turns.flatMap(({ findings }) => findings.map(({ rule }) => rule));
  const own = {
    delegator: delegator ?? above?.delegator,
    stripped: [...new Set([...(above?.stripped ?? []), ...rules])],
  };
  return own.delegator === undefined && own.stripped.length === 0 ? undefined : own;
}
