/** What a task's latest turn gives to one agent. */
import { askFor, assertFits, fitArguments } from "../../../cards/arguments.ts";
import type { Listing, Offer } from "../../../cards/catalog.ts";
import type { Part } from "../../../protocol/a2a/model.ts";
import { chooseOffer } from "../../agents/routing/route.ts";
import type { Cleared, Content } from "../../boundary/boundary.ts";
import type { Finding, Sighting } from "../../boundary/stripping/sweep.ts";
import { handoversOf, type TaskRecord, targetOf } from "../../tasks/task.ts";
import { argumentMessages, handedOn } from "../handover/request.ts";

export interface Payload {
  offer: Offer | undefined;
  content: Cleared<Content>;
  findings: Finding[];
  /** The findings that were made in the caller's own words, and not in a task above. */
  sightings: Sighting[];
}

/** An agent that has asked a question gets the answer. Any other begins from nothing, and so gets all the turns. */
export function messageFor(task: TaskRecord, listing: Listing): Payload {
  const { turns, conversation } = task;
  const first = turns[0];
  const latest = turns.at(-1);
  if (!first || !latest) throw new Error("A task has no turn.");
  const offer = chooseOffer(listing, listing.offers, targetOf(task).skill, first.content.parts);
  if (conversation)
    return { offer, content: latest.content, findings: latest.findings, sightings: latest.sightings ?? [] };
  return { offer, ...wholeOf(task, turns.length) };
}

/** The same, but a tool gets the turns as its arguments, which are asked for until they are whole. */
export function payloadFor(task: TaskRecord, listing: Listing): Payload | { question: Part[] } {
  const payload = messageFor(task, listing);
  const tool = payload.offer?.skill.tool;
  if (!tool || task.conversation) return payload;
  const fit = fitArguments(tool, argumentMessages(task, task.turns, tool));
  // A caller's arguments were checked as they came in.
  if (handoversOf(task).length > 0) assertFits(tool, fit);
  return fit.missing.length > 0
    ? { question: askFor(tool, fit.missing) }
    : { ...payload, content: { ...payload.content, parts: [{ data: fit.args }] } };
}

/** The first turns of a task as one message, with what handovers have added. */
export function wholeOf(task: TaskRecord, count: number): Omit<Payload, "offer"> {
  const turns = task.turns.slice(0, count);
  const [first] = turns;
  if (!first) throw new Error("A task has no turn.");
  const sightings = task.turns.flatMap((turn) => turn.sightings ?? []);
  if (task.turns.length === 1 && !task.detours) return { content: first.content, findings: first.findings, sightings };
  const parts = turns.flatMap(({ content, reply }, index) => [
    ...content.parts,
    ...(index === count - 1 ? [] : (reply?.parts ?? [])),
  ]);
  const handed = task.findings.slice(0, handoversOf(task).at(-1)?.findings ?? 0);
  return {
    content: handedOn(task, { ...first.content, parts }),
    findings: [...task.turns.flatMap((turn) => turn.findings), ...handed],
    sightings,
  };
}
