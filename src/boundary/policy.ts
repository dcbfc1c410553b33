import { matches } from "../../cards/selection.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { pick } from "../../protocol/json.ts";
import { MCP_KEY } from "../../protocol/metadata.ts";
import type { BoundaryPolicy } from "../config/sections/boundary.ts";
import type { Cleared, Content } from "./boundary.ts";
import type { Finding } from "./stripping/sweep.ts";

export interface Recipient {
  agent: string;
  policy: BoundaryPolicy;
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
  const fields: readonly string[] = to.policy.context;
  // Without the MCP metadata, an MCP server could not ask its caller anything.
  const passes = (key: string) => key === MCP_KEY || to.policy.metadata.some((glob) => matches(glob, key));
  return {
    ...content,
    metadata: pick(content.metadata, passes),
    context: pick(content.context, (field) => fields.includes(field)),
  };
}
