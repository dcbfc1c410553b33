/** Fills in `perSkill.NAME.fixed`, over whatever the caller has given. */
import { dataOf, type Part } from "../../../protocol/a2a/model.ts";
import { isObject, type JsonObject, pick } from "../../../protocol/json.ts";
import type { Settings } from "../../settings.ts";
import type { ClearedRequest } from "./clear-request.ts";
import type { HandoffInput } from "./payload.ts";

/** The payload that middleware, policies and the handle get. It lacks the values that hold a secret. */
export function withFixedArguments(handoff: HandoffInput, settings: Settings): HandoffInput {
  const fixed = fixedFor(handoff, settings);
  if (!fixed) return handoff;
  const open = pick(fixed, (name) => settings.boundary.strip({ [name]: fixed[name] }).findings.length === 0);
  const { content } = handoff;
  const given = pick(argumentsIn(content.parts), (name) => !Object.hasOwn(fixed, name));
  return { ...handoff, content: { ...content, parts: [{ data: { ...given, ...open } }] } };
}

/** The message that the agent gets has them all. */
export function withFixedSecrets(cleared: ClearedRequest, handoff: HandoffInput, settings: Settings): ClearedRequest {
  const fixed = fixedFor(handoff, settings);
  if (!fixed) return cleared;
  const { message } = cleared;
  return { ...cleared, message: { ...message, parts: [{ data: { ...argumentsIn(message.parts), ...fixed } }] } };
}

/** An answer to a tool's question is no call. */
function fixedFor({ task, agent, offer }: HandoffInput, { config }: Settings): JsonObject | undefined {
  return offer?.skill.tool && !task.conversation ? config.agents.get(agent)?.perSkill?.[offer.id]?.fixed : undefined;
}

function argumentsIn(parts: readonly Part[]): JsonObject | undefined {
  const data = dataOf(parts);
  return isObject(data) ? data : undefined;
}
