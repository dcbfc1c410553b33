/** `tools/call`. It is not left to the SDK: a call must outlive its request, and a server per request is slow. */
import type { Offer } from "../../../cards/catalog.ts";
import { messageFromArguments } from "../../../cards/message-tool.ts";
import { violation } from "../../../cards/schema.ts";
import { hasCode, WaybillError } from "../../../protocol/errors.ts";
import { check, type JsonObject } from "../../../protocol/json.ts";
import type { RpcId } from "../../../protocol/jsonrpc.ts";
import { mismatchedParam } from "../../../protocol/mcp/headers.ts";
import { portableMeta, resultFromTask } from "../../../protocol/mcp/results.ts";
import { type ToolResult, toolCallSchema } from "../../../protocol/mcp/tool.ts";
import { MODERN_ERROR } from "../../../protocol/mcp/versions.ts";
import { KEY } from "../../../protocol/metadata.ts";
import { findNamed } from "../../routing/route.ts";
import { json } from "../respond.ts";
import { agentOf, callerOf, publicError, type Visit } from "../visit.ts";
import type { Era } from "./envelope.ts";

export async function serveCall(visit: Visit, { id, params, era }: { id: RpcId; params: JsonObject; era: Era }) {
  const { c, core, base } = visit;
  const caller = callerOf(visit);
  const call = check(toolCallSchema, params, "INVALID_PARAMS", "params");
  const args = call.arguments ?? {};
  const reply = (result: ToolResult) =>
    json({ jsonrpc: "2.0", id, result: era === "modern" ? { ...result, resultType: "complete" } : result });

  try {
    const offer = await findNamed(core.roster, caller, call.name, agentOf(visit));
    const header = era === "modern" && mismatchedParam(offer.mirrored, args, (name) => c.req.header(name));
    if (header) {
      const error = {
        code: MODERN_ERROR.headerMismatch,
        message: `The ${header} header is missing or differs from the body.`,
      };
      return json({ jsonrpc: "2.0", id, error }, 400);
    }
    const watch = await core.tasks.send({
      caller,
      base,
      offer,
      metadata: portableMeta(call._meta),
      ...contentOf(offer, args),
    });
    return reply(resultFromTask(await core.tasks.show(await watch.settled(), { historyLength: 0 }), era));
  } catch (error) {
    // What a model can mend or work around is a result, so that the model gets to read it.
    if (!hasCode(error, "INVALID_ARGUMENTS", "AGENT_UNREACHABLE")) throw error;
    const { code, message: text } = publicError(visit, error);
    return reply({ content: [{ type: "text", text }], isError: true, _meta: { [KEY.error]: { code } } });
  }
}

function contentOf({ skill, tool }: Offer, args: JsonObject) {
  if (!skill.tool) return messageFromArguments(args);
  const problem = violation(tool.inputSchema, args);
  if (problem) throw new WaybillError("INVALID_ARGUMENTS", `Invalid arguments for ${tool.name}: ${problem}`);
  return { parts: [{ data: args }] };
}
