/** Says where previews are on. Where they are off, nothing in `previews/` runs. */

import { WaybillError } from "../../../protocol/errors.ts";
import type { Tool } from "../../../protocol/mcp/tool.ts";
import { PRODUCT } from "../../../protocol/product.ts";
import { PREVIEW_HINT, previewSetting } from "../../config/sections/preview.ts";
import { agentOf, callerOf, visibleGrants } from "../http/request-context.ts";
import type { McpRequest } from "./services.ts";

/** The link to a task's whole result is this, followed by the task's id. */
export const RESULT_SCHEME = "waybill-result://";

/** The address's `?preview=`. Throws for a bad one. */
export function previewOfAddress({ c }: McpRequest): number | "off" | undefined {
  const given = c.req.query("preview");
  if (given === undefined) return undefined;
  const { data } = previewSetting.safeParse(given);
  if (data === undefined) throw new WaybillError("INVALID_REQUEST", `Invalid ?preview=: ${PREVIEW_HINT}.`);
  return data;
}

/** The most bytes that a result of an agent may have for this request. Undefined if there is no such bound. */
export function previewSize(request: McpRequest, agent: string): number | undefined {
  const { agents, peers } = request.services.settings().config;
  const asked = previewOfAddress(request);
  const size = asked ?? agents.get(agent)?.preview;
  if (size === undefined || size === "off") return undefined;
  // A peer's receipt signs what it is shown. Another gateway passes the result on, to programs too.
  return Object.hasOwn(peers, callerOf(request).name) || (!asked && isFromGateway(request)) ? undefined : size;
}

/** Whether any agent that the caller sees at this address has previews. */
export function mayPreview(request: McpRequest): boolean {
  const agent = agentOf(request);
  const inView = agent === undefined ? [...request.services.directory.catalog.keys()] : [agent];
  return inView.some((name) => previewSize(request, name) !== undefined && visibleGrants(request).reveals(name));
}

/** The official clients throw away a result that doesn't fit its tool's `outputSchema`, as a preview doesn't. */
export function listedOutputSchema(request: McpRequest, agent: string, tool: Tool): Tool["outputSchema"] {
  return tool.outputSchema && previewSize(request, agent) === undefined ? tool.outputSchema : undefined;
}

export function isFromGateway({ c }: McpRequest): boolean {
  return c.req.header("user-agent")?.startsWith(`${PRODUCT.name}/`) ?? false;
}
