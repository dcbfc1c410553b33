/**
 * A handoff, from top to bottom: choose, middleware, steps, boundary, seal, record, send, strip. The stages from the
 * boundary on are plain calls, so nothing that plugs in above them can skip it.
 */

import { WaybillError } from "../../../protocol/errors.ts";
import { inTurns } from "../../../protocol/slices.ts";
import { principalOf } from "../../auth/principal.ts";
import type { ContextBoundary } from "../../boundary/boundary.ts";
import type { Remote } from "../../boundary/report.ts";
import type { Run } from "../../tasks/dispatcher.ts";
import type { Reported, Wait } from "../../tasks/events.ts";
import { type StoredRemote, targetOf } from "../../tasks/task.ts";
import { approvalsOf } from "../policies/consent.ts";
import { outOfHops } from "../tree.ts";
import { clearFor, permitFor, sourceOfMarkers } from "./clear-request.ts";
import { withFixedArguments, withFixedSecrets } from "./fixed-arguments.ts";
import { type HandoffInput, payloadFor } from "./payload.ts";
import { prepareHandoff } from "./prepare.ts";
import { callFor, resumeAt, stopWork, unlockRemote } from "./resume.ts";
import type { HandoffServices } from "./services.ts";
import { takeReports } from "./take-reports.ts";

/** Hands off a task's latest turn, and returns the agent's reports once they have passed the boundary. */
export async function sendHandoff(run: Run, services: HandoffServices): Promise<AsyncIterable<Reported>> {
  const { task } = run;
  if (task.chain.hops <= 0) throw outOfHops([...task.chain.path, targetOf(task).agent]);

  // Choose: the agent itself or a member of its pool, once that has a free slot.
  const { agent, listing, known } = await chooseAgent(run, services);
  const labels = services.labels();
  const seen = labels && (await labels.seenBy(task));
  const asked = { task, agent, number: (task.handoff?.number ?? 0) + 1, seen, ...payloadFor(task, listing) };
  const handoff = withFixedArguments(asked, services.settings());

  // Middleware: a program's own functions, and the cache. They may change the request, or answer it themselves.
  const next = (changed: HandoffInput) => deliver(changed, known, run, services);
  const reports = await (services.middleware()?.around(handoff, run.signal, next) ?? next(handoff));
  return services.handovers()?.read(reports, handoff) ?? reports;
}

/** `known` has the agent's own ids for the task or its context, if an earlier handoff brought any. */
async function deliver(given: HandoffInput, known: StoredRemote | undefined, run: Run, services: HandoffServices) {
  const { task, agent } = given;
  const { settings, directory, vault } = services;

  // Steps: each lets the handoff go on, refuses it, or has it wait for a person.
  for (const step of services.steps()) {
    const wait = await step.beforeHandoff(given);
    if (wait) throw run.suspend(await withoutSecrets(wait, settings().boundary));
  }
  const handoff = task.consents ? { ...given, approvals: await approvalsOf(given) } : given;

  // Boundary: what this agent may be given, and which secrets go with it. A workflow gets none.
  const entry = directory.entry(agent, task.conversation && task.id);
  const { hasSteps, staysInside } = entry.kind;
  const cleared = hasSteps
    ? permitFor(handoff, directory)
    : withFixedSecrets(await clearFor(handoff, entry, services), handoff, settings());

  // Seal: sign the handle. A team gets none, since nothing leaves the gateway for it.
  const stored = hasSteps ? workflowTryOf(handoff) : known;
  const remote = stored && (await unlockRemote(stored, vault));
  const signed = staysInside ? undefined : await prepareHandoff(handoff, remote, cleared, services);
  const sealed = signed?.sealed;
  const reserved = sealed && (await entry.agent.reserve?.(sealed, task));

  // Record: the handoff and its handle are durable before anything is sent.
  try {
    await run.record(hasSteps ? workflowRecord(handoff) : agentRecord(handoff, known, reserved), signed?.prepared);
  } catch (error) {
    // A reservation that can't be given up now lapses at the deadline.
    if (reserved) await stopWork(task, { agent, remote: { taskId: reserved.taskId } }, services).catch(() => {});
    throw error;
  }

  // Send. A team has no handle and reads its request from the stored task, so `resume` also starts it.
  const call = await callFor(task, run.signal, vault);
  await run.confirm();
  const recipient = directory.entry(agent, task.id);
  if (recipient.kind !== entry.kind || (sealed?.hasSecrets && recipient.address !== entry.address)) {
    throw new WaybillError("AGENT_UNREACHABLE", `${agent} has just been replaced.`);
  }
  if (recipient.kind.isChildProcess) recipient.secrets.give(cleared.secrets);
  const reports = sealed ? recipient.agent.send(sealed, call) : resumeAt(recipient, remote, call);

  // Strip: a receipt is checked, and each report passes the boundary before it is stored or shown.
  return takeReports({ ...handoff, entry: recipient, call, known: remote }, reports, services);
}

async function withoutSecrets(wait: Wait, boundary: ContextBoundary): Promise<Wait> {
  return (await inTurns(boundary.stripping(wait))).value;
}

/** An answer goes to the agent that asked. Other work prefers the member that has its secrets, and then its context. */
async function chooseAgent(run: Run, services: HandoffServices) {
  const { settings, directory, pools, store } = services;
  const { task } = run;
  const { owner, contextId, route, conversation } = task;
  const target = targetOf(task).agent;
  const pin = task.continues && !conversation ? await store.pin(owner, contextId, route.agent) : undefined;
  // A pool chooses by its members' skills, so one of them must have answered once.
  if (!conversation && !directory.catalog.get(target)?.profile) await directory.listing(target);
  const isPooled = !conversation && settings().config.agents.get(target)?.pool !== undefined;
  const source = isPooled ? await sourceOfMarkers(task, services) : undefined;
  const person = { caller: owner, principal: principalOf(task) };
  const preferred = source ?? pin?.agent ?? (isPooled ? await directory.personal.memberFor(person, target) : undefined);
  const agent = await pools.place(run, preferred);
  const shared = await directory.listing(agent, conversation && task.id);
  const own = directory.personal.listingFor(person, shared, targetOf(task).skill);
  const listing = own === shared ? shared : await own;
  const known = conversation?.remote ?? (pin?.agent === agent ? { contextId: pin.contextId } : undefined);
  return { agent, listing, known };
}

/** The agent's old task id is left out until it has taken this turn, or a restart would resume the turn before. */
function agentRecord(
  { number, agent, seen }: HandoffInput,
  known: StoredRemote | undefined,
  reserved: Remote | undefined,
) {
  const remote = reserved ? { taskId: reserved.taskId } : known && { contextId: known.contextId };
  return { handoff: { number, agent, remote }, seen };
}

/** A workflow is replayed from its task, which therefore keeps what middleware made of each turn. */
function workflowRecord(handoff: HandoffInput) {
  const { task, agent, number, content, isAmended, seen } = handoff;
  const earlier = task.conversation && task.amended;
  const turn = task.conversation ? task.turns.length - 1 : 0;
  const amended = isAmended ? { ...earlier, [turn]: content } : earlier;
  return { handoff: { number, agent, remote: workflowTryOf(handoff) }, leads: true, amended, seen };
}

/** The id of one try of a workflow: the number of the handoff that began it. An answer continues the same try. */
function workflowTryOf({ task, number }: HandoffInput): StoredRemote {
  return task.conversation?.remote ?? { taskId: String(number) };
}
