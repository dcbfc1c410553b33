import type { Artifact, Part } from "./model.ts";

/** A2A has no standard flag for a model's reasoning. `adk_thought` is the one that Google's ADK sets. */
const KEYS = ["adk_thought", "thought"];

export function isThought({ metadata }: Part | Artifact): boolean {
  return KEYS.some((key) => metadata?.[key] === true);
}
