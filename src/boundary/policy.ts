import { dataOf } from "../../protocol/a2a/model.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { pick, pointerTo, valueAt } from "../../protocol/json.ts";
import type { Tool } from "../../protocol/mcp/tool.ts";
import type { Cleared, Content } from "./boundary.ts";
import { isCredentialName } from "./names.ts";
import type { BoundaryPolicy } from "./settings.ts";
import type { Finding } from "./sweep.ts";

export interface Recipient {
  agent: string;
  policy: BoundaryPolicy;
  tool: Tool | undefined;
}

/** Narrows cleared content to what one agent may be given, or refuses to give it at all. */
export function permit(content: Cleared<Content>, findings: readonly Finding[], to: Recipient): Cleared<Content> {
  const [finding] = findings;
  if (finding && to.policy.onSecret === "reject") {
    throw new WaybillError(
      "SECRET_REJECTED",
      `The request holds a secret (${finding.rule} at ${finding.path}), and ${to.agent} has boundary.onSecret: reject.`,
    );
  }
  if (to.tool) assertKeepsData(dataOf(content.parts), to.agent, to.tool);
  const fields: readonly string[] = to.policy.context;
  return { ...content, context: pick(content.context, (field) => fields.includes(field)) };
}

/** A marker must not become a password, nor be saved over the key that it stands for. */
function assertKeepsData(args: unknown, agent: string, tool: Tool): void {
  const writes = tool.annotations?.readOnlyHint === false;
  for (const steps of markedPlaces(args, [])) {
    if (!writes && !declaresCredential(tool, steps)) continue;
    const pointer = steps.reduce(pointerTo, "");
    throw new WaybillError(
      "STRIPPING_DESTROYS_DATA",
      `${tool.name} would get a marker in place of the secret at ${pointer}. If it rightly takes one there, add to ` +
        `agents.${agent}.boundary: allow: [{ skill: ${tool.name}, arguments: [${pointer}] }]`,
    );
  }
}

function* markedPlaces(value: unknown, steps: string[]): Generator<string[]> {
  if (typeof value === "string" && /\[stripped:[\w-]+\]/.test(value)) yield steps;
  if (typeof value !== "object" || value === null) return;
  for (const [key, item] of Object.entries(value)) yield* markedPlaces(item, [...steps, key]);
}

function declaresCredential({ inputSchema }: Tool, steps: string[]): boolean {
  const path = steps.flatMap((step) => (/^\d+$/.test(step) ? ["items"] : ["properties", step]));
  return isCredentialName(steps.at(-1) ?? "") && valueAt(inputSchema, path) !== undefined;
}
