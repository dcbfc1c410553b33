import { STATE } from "../../../protocol/a2a/model.ts";
import { sha256, shortHash } from "../../../protocol/encoding.ts";
import type { Sealed } from "../../agents/agent.ts";
import type { AgentDirectory } from "../../agents/directory.ts";
import type { Keyring } from "../../auth/keys/keyring.ts";
import { principalOf } from "../../auth/principal.ts";
import type { Remote } from "../../boundary/report.ts";
import { type AgentConfig, urlOf } from "../../config/agents.ts";
import type { HandoffRecord, PreparedHandoff, TaskStore } from "../../tasks/store.ts";
import { budgetOf, handoversOf, referencesOf, type TaskRecord } from "../../tasks/task.ts";
import { traceFieldsFor } from "../../tasks/trace.ts";
import { takenName } from "../../tasks/trail.ts";
import { sourceOf } from "../trail/source.ts";
import type { ClearedRequest } from "./clear-request.ts";
import type { HandoffInput } from "./payload.ts";
import { remoteIdsOf } from "./related-tasks.ts";
import { seal } from "./seal.ts";
import { Tickets, withTicket } from "./tickets.ts";

export async function prepareHandoff(
  { task, agent, number, offer, seen, approvals }: HandoffInput,
  remote: Remote | undefined,
  { permitted, message, secrets, findings, policies }: ClearedRequest,
  { directory, keyring, store }: { directory: AgentDirectory; keyring: Keyring; store: TaskStore },
): Promise<{ sealed: Sealed; prepared: PreparedHandoff }> {
  const { id, owner, chain, turns } = task;

  const previous = task.handoff && (await store.handoff(id, task.handoff.number));
  const parents = previous ? [...chain.parents, ...(await parentsAfter(previous, task, store))] : chain.parents;
  const related = permitted.a2a?.referenceTaskIds;
  const referenceTaskIds = related && (await remoteIdsOf(related, { task, agent, store }));
  const now = Date.now();
  const deadline = Math.ceil(task.clock.deadline / 1000);
  const { hops, tokens } = budgetOf(task);
  const tickets = new Tickets(task, number);
  const handovers = handoversOf(task);
  // An agent that gets a task back must not take it for a repeat.
  const leg = handovers.length > 0 ? `.${handovers.length}` : "";
  const references = task.conversation ? (turns.at(-1)?.references ?? []) : referencesOf(task);
  const refs = policies.every(({ context }) => context.includes("refs")) ? references : [];
  const { handoff: sealed, blobs } = await seal(permitted, {
    claims: {
      iat: Math.floor(now / 1000),
      exp: deadline,
      iss: task.issuer,
      sub: principalOf(task),
      to: agent,
      aud: audienceOf(directory.config(agent)) ?? agent,
      task: id,
      contextId: task.contextId,
      path: chain.path,
      parents: previous ? [...new Set(parents)] : parents,
      budget: { hops: Math.max(0, hops - 1), deadline, tokens },
      seen,
      approvals,
    },
    signer: keyring.signer,
    oversize: policies.some(({ oversize }) => oversize === "reject") ? "reject" : "spill",
    blobUrl: (digest) => tickets.urlFor(digest, `/blobs/${digest}?`),
    refs: refs.map((reference) => withTicket(reference, tickets)),
    message,
    hasSecrets: secrets.length > 0,
    referenceTaskIds,
    messageId: `${turns.at(-1)?.messageId}.${shortHash(owner)}${id.slice(-12)}${leg}`,
    skill: offer?.whole ?? offer?.skill,
    trace: traceFieldsFor(task),
    remote,
  });
  const { handle } = sealed;
  const outcome = STATE.working;
  const handoff = {
    task: id,
    number,
    owner,
    agent,
    handle,
    tickets: tickets.issued,
    outcome,
    stripped: findings,
    source: await sourceOf(turns, permitted.parts, task.conversation !== undefined),
    startedAt: now,
  };
  return { sealed, prepared: { handoff, blobs } };
}

/** A handle names the one before it, and an answer the receipt of its question too, at each of its tries. */
async function parentsAfter(previous: HandoffRecord, task: TaskRecord, store: TaskStore): Promise<string[]> {
  let asker = task.conversation ? previous : undefined;
  while (asker?.outcome === STATE.failed) asker = await store.handoff(task.id, asker.number - 1);
  const row = asker && (await store.trailRow(task.id, takenName(asker.number)));
  return Promise.all([previous.handle, ...(row?.type === "taken" ? [row.receipt] : [])].map(sha256));
}

const origins = new WeakMap<AgentConfig, string>();

function audienceOf(config: AgentConfig): string | undefined {
  const url = urlOf(config);
  if (config.audience !== undefined || !url) return config.audience;
  if (!origins.has(config)) origins.set(config, new URL(url).origin);
  return origins.get(config);
}
