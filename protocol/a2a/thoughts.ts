import type { Artifact, Part } from "./model.ts";

/** A2A has no mark for a model's reasoning. The first of these is that of Google's ADK. */
const KEYS = ["adk_thought", "thought"];

export function isThought({ metadata }: Part | Artifact): boolean {
  return KEYS.some((key) => metadata?.[key] === true);
}
