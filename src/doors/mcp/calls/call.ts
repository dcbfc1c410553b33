/** `tools/call`. It is not left to the SDK: a call must outlive its request, and a server per request is slow. */

import { assertFits } from "../../../../cards/arguments.ts";
import { type Offer, offerIn } from "../../../../cards/catalog.ts";
import { messageFromArguments } from "../../../../cards/message-tool.ts";
import { type ErrorCode, hasCode, messageOf, WaybillError } from "../../../../protocol/errors.ts";
import { check, type JsonObject } from "../../../../protocol/json.ts";
import { toJson } from "../../../../protocol/json-text/number.ts";
import type { RpcId } from "../../../../protocol/jsonrpc.ts";
import { mismatchedParam } from "../../../../protocol/mcp/headers.ts";
import { portableMeta } from "../../../../protocol/mcp/results.ts";
import { MODERN_ERROR } from "../../../../protocol/mcp/versions.ts";
import { findNamed } from "../../../agents/routing/route.ts";
import { broadcast, type Command } from "../../../io/cluster.ts";
import { agentOf, callerOf, publicError, senderOf, visibleGrants } from "../../http/request-context.ts";
import { isLoggedOut } from "../../http/revocation.ts";
import { findForHost } from "../apps/tools.ts";
import { callMetadataOf, type McpClient, serverCallMetadataOf, takesTasks } from "../envelope.ts";
import { type RpcOutcome, respond, toMcpError } from "../errors.ts";
import type { Inventory } from "../lists/inventory.ts";
import { Scope } from "../lists/scope.ts";
import { McpReply } from "../reply.ts";
import type { ClusterServices, McpRequest } from "../services.ts";
import { recentlyUsed } from "../sessions/client-state.ts";
import type { ClientSession } from "../sessions/session.ts";
import { ownTool, readArguments } from "../tools/own-calls.ts";
import { callInput, hasOnlyTools, isSearchMode, OWN } from "../tools/own-tools.ts";
import { followAndLearn } from "../tools/search.ts";
import { cancel, canceler } from "./answers.ts";
import { type FollowedCall, follow } from "./follow.ts";
import { callParamsSchema, type ToolCallRequest } from "./request.ts";
import { resume } from "./request-state.ts";
import { errorResult } from "./result.ts";

/** A model can fix or work around these errors, so they are returned as tool results. */
const RECOVERABLE: ErrorCode[] = ["INVALID_ARGUMENTS", "AGENT_UNREACHABLE"];
/** These too, when the skill's name or the task id was an argument of one of our own tools. */
const RECOVERABLE_IN_OWN_TOOLS: ErrorCode[] = [
  "UNKNOWN_SKILL",
  "NO_ROUTE",
  "TASK_NOT_FOUND",
  "TASK_NOT_CANCELABLE",
  "UNSUPPORTED_OPERATION",
];

/** A legacy call that `notifications/cancelled` may cancel, even before it has a task or after its client left. */
interface RunningCall {
  /** Cancels its task. */
  stop?(): Promise<void>;
  isCanceled: boolean;
}

/** `notifications/cancelled`, for whichever node has the call. */
const CANCEL: Command<string> = { name: "mcp/cancel" };

export class Calls {
  readonly #running = recentlyUsed<RunningCall>();
  readonly #inventory: Inventory;
  readonly #nodes: ClusterServices | undefined;

  constructor(nodes: ClusterServices | undefined, inventory: Inventory) {
    this.#inventory = inventory;
    this.#nodes = nodes;
    nodes?.cluster.handle(CANCEL, (key) => this.#cancel(key));
  }

  serve(request: McpRequest, rpc: { id: RpcId; params: JsonObject; client: McpClient }): Promise<Response> {
    const { id, client } = rpc;
    const params = check(callParamsSchema, rpc.params, "INVALID_PARAMS", "params");
    const reply = new McpReply(request);
    const running: RunningCall = { isCanceled: false };
    const key = client.session && keyOf(client.session, id);
    if (key) this.#running.set(key, running, { caller: callerOf(request).name });

    void run({ request, client, params, reply, inventory: this.#inventory, startedAt: Date.now() }, running)
      .catch((error: unknown) => publicError(request, error))
      .then((outcome) => {
        if (key && !reply.hasLeft) this.#running.delete(key);
        const last = outcome instanceof WaybillError ? { error: toMcpError(outcome) } : outcome;
        // A canceled request gets no response (Cancellation, "Behavior Requirements").
        reply.end(running.isCanceled ? [] : [{ jsonrpc: "2.0", id, ...last }], () => respond(id, outcome));
      });
    return reply.response;
  }

  /** `notifications/cancelled`. Only a session tells one client's request ids from another's. */
  async cancel(session: ClientSession, requestId: unknown): Promise<void> {
    const key = keyOf(session, requestId);
    await (this.#running.get(key) ? this.#cancel(key) : this.#nodes && broadcast(this.#nodes, CANCEL, key));
  }

  async #cancel(key: string): Promise<void> {
    const running = this.#running.get(key);
    if (!running) return;
    this.#running.delete(key);
    running.isCanceled = true;
    await running.stop?.();
  }
}

function keyOf(session: ClientSession, id: unknown): string {
  // Truncate the id, which may be of any length.
  return `${session.id}\n${toJson(id)?.slice(0, 256)}`;
}

async function run(call: ToolCallRequest, running: RunningCall): Promise<RpcOutcome> {
  const { request, client, params, reply } = call;
  const begun = await begin(call).catch((error: unknown) => {
    const isOwn = params.name.startsWith("waybill__") && (isSearchMode(request) || ownTool(call, params.name));
    if (!hasCode(error, ...RECOVERABLE, ...(isOwn ? RECOVERABLE_IN_OWN_TOOLS : []))) throw error;
    return errorResult(request, client, error);
  });
  if (!("watch" in begun)) return begun;

  const { watch, isReadOnly } = begun;
  const stop = (how: () => Promise<void> = () => cancel(request, watch.task.id)) => {
    if (isReadOnly) return;
    how().catch((error: unknown) => {
      if (hasCode(error, "SHUTTING_DOWN")) return;
      request.services.log("warn", `Could not cancel a call: ${messageOf(error)}`, { task: watch.task.id });
    });
  };
  if (!isReadOnly) running.stop = canceler(request, watch.task.id);
  if (running.isCanceled) stop();
  reply.onLeave(() => {
    // Only in the modern era does a dropped connection mean a cancel, and only if it was the client that dropped it.
    if (!isLoggedOut(request))
      stop(client.era === "modern" ? undefined : () => request.services.approvals.abandon(watch.task.id));
    watch.close();
  });
  return begun.learner ? followAndLearn(call, begun, begun.learner) : follow(call, begun);
}

/** Starts the call's task, or finds the task that the call resumes. */
async function begin(call: ToolCallRequest): Promise<FollowedCall | RpcOutcome> {
  const { request, client, params } = call;
  const { c, services } = request;
  const isWrapped = params.name === OWN.call && isSearchMode(request);
  const { name, arguments: given } = isWrapped ? readArguments(callInput, params.arguments ?? {}) : params;
  const args = given ?? {};
  request.subject = name;
  const state = client.era === "modern" ? params.requestState : undefined;

  const own = ownTool(call, name);
  if (own) return state === undefined ? own(call, args) : resume(call, state);

  const caller = { ...callerOf(request), grants: visibleGrants(request) };
  // Only a model calls through `waybill__call`.
  const found = isWrapped ? undefined : await findForHost(new Scope(request, client.capabilities), name);
  const offer = offerIn(
    client.era,
    found?.offer ?? (await findNamed(services.directory, caller, name, agentOf(request))),
  );
  request.subject = `${offer.agent}/${offer.id}`;
  const mirrored = client.era === "modern" && !isWrapped && found?.isListedName !== false ? offer.mirrored : [];
  const header = mismatchedParam(mirrored, args, (header) => c.req.header(header));
  if (header) {
    const message = `The ${header} header is missing or differs from the body.`;
    return { error: { code: MODERN_ERROR.headerMismatch, message } };
  }
  const isServer = hasOnlyTools(request, offer.agent);
  // Another gateway must be able to give us a task. Its notice would name tools that the client doesn't have.
  const mcpFields = (isServer && !offer.skill.via ? serverCallMetadataOf : callMetadataOf)(
    client,
    params.inputResponses,
  );
  const metadata = { ...portableMeta(params._meta), ...mcpFields };
  return {
    ...(state === undefined
      ? {
          watch: await services.tasks.send({
            ...senderOf(request),
            offer,
            metadata,
            getsNotices: !takesTasks(client),
            ...contentOf(offer, args),
          }),
        }
      : await resume(call, state)),
    waitsForEnd: isServer,
    learner: isSearchMode(request) ? offer : undefined,
    hasOutputSchema: !isWrapped && offer.tool.outputSchema !== undefined,
  };
}

function contentOf({ skill, tool }: Offer, args: JsonObject) {
  if (!skill.tool) return messageFromArguments(args);
  assertFits(skill, { args, missing: [] }, tool.name);
  return { parts: [{ data: args }] };
}
