/** What a task's latest turn gives to one agent. */
import { askFor, fitArguments } from "../../cards/arguments.ts";
import type { Listing, Offer } from "../../cards/catalog.ts";
import type { Part } from "../../protocol/a2a/model.ts";
import type { Cleared, Content } from "../boundary/boundary.ts";
import type { Finding } from "../boundary/sweep.ts";
import { chooseOffer } from "../routing/route.ts";
import { type TaskRecord, targetOf } from "../tasks/task.ts";

export interface Load {
  offer: Offer | undefined;
  content: Cleared<Content>;
  findings: Finding[];
}

/**
 * An agent that has asked a question gets the answer. Any other begins from nothing, and so gets all the
 * turns: a tool as its arguments, which are asked for until they are whole.
 */
export function loadFor(task: TaskRecord, listing: Listing): Load | { question: Part[] } {
  const { turns, conversation } = task;
  const first = turns[0];
  const latest = turns.at(-1);
  if (!first || !latest) throw new Error("A task has no turn.");
  const offer = chooseOffer(listing, listing.offers, targetOf(task).skill, first.content.parts);
  if (conversation) return { offer, content: latest.content, findings: latest.findings };

  const findings = turns.flatMap((turn) => turn.findings);
  const tool = offer?.skill.tool;
  if (!tool) {
    const parts = turns.flatMap((turn) => [
      ...turn.content.parts,
      ...(turn === latest ? [] : (turn.reply?.parts ?? [])),
    ]);
    return { offer, content: { ...first.content, parts }, findings };
  }
  const { args, missing } = fitArguments(
    tool,
    turns.map((turn) => turn.content.parts),
  );
  return missing.length > 0
    ? { question: askFor(tool, missing) }
    : { offer, content: { ...first.content, parts: [{ data: args }] }, findings };
}
