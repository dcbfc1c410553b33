import { skillsFromTools } from "../../cards/from-tools.ts";
import { dataOf, STATE } from "../../protocol/a2a/model.ts";
import { hasCode, WaybillError } from "../../protocol/errors.ts";
import { check, isObject, type JsonObject, valueAt } from "../../protocol/json.ts";
import { mirroredArguments, paramHeaders } from "../../protocol/mcp/headers.ts";
import { partsFromResult, portableMeta } from "../../protocol/mcp/results.ts";
import { toolResultSchema } from "../../protocol/mcp/tool.ts";
import { ENVELOPE } from "../../protocol/mcp/versions.ts";
import type { Agent, AgentSetup } from "../../src/handoff/agent.ts";
import { Session } from "./session.ts";
import type { Dial, Exchange } from "./wire.ts";

const MOST_PAGES = 1000;
const OPEN_TIMEOUT_MS = 60_000;

/** An MCP server as an agent: its tools are its skills. */
export function mcpAgent(dial: Dial, { name, changed }: AgentSetup): Agent {
  const closing = new AbortController();
  let opening: Promise<Session> | undefined;

  async function connect(): Promise<Session> {
    closing.signal.throwIfAborted();
    const signal = () => AbortSignal.any([closing.signal, AbortSignal.timeout(OPEN_TIMEOUT_MS)]);
    opening ??= Session.open(name, dial, { signal: signal(), changed });
    const attempt = opening;
    const session = await attempt.catch((error: unknown) => {
      if (opening === attempt) opening = undefined;
      throw error;
    });
    if (session.isOpen) return session;
    if (opening === attempt) opening = undefined;
    return connect();
  }

  async function request(method: string, params: JsonObject, exchange: Exchange): Promise<JsonObject> {
    const session = await connect();
    return session.request(method, params, exchange).catch(async (error: unknown) => {
      // The server forgot our session, and so did nothing: one new session is worth a try.
      if (session.isOpen || !hasCode(error, "AGENT_UNREACHABLE")) throw error;
      return (await connect()).request(method, params, exchange);
    });
  }

  async function listTools(signal: AbortSignal): Promise<unknown[]> {
    const pages: unknown[][] = [];
    for (let cursor: unknown; pages.length < MOST_PAGES; ) {
      const page = await request("tools/list", { cursor }, { signal });
      if (!Array.isArray(page.tools))
        throw new WaybillError("INVALID_AGENT_RESPONSE", `${name} gave no list of tools.`);
      pages.push(page.tools);
      if (!page.nextCursor || page.nextCursor === cursor) return pages.flat();
      cursor = page.nextCursor;
    }
    throw new WaybillError("INVALID_AGENT_RESPONSE", `The tools of ${name} go on for over ${MOST_PAGES} pages.`);
  }

  return {
    async describe(signal) {
      const { greeting } = await connect();
      const capabilities = isObject(greeting.capabilities) ? greeting.capabilities : {};
      const info = greeting.serverInfo ?? valueAt(greeting, ["_meta", ENVELOPE.serverInfo]);
      const instructions = text(greeting, "instructions");
      return {
        name: text(info, "title") ?? text(info, "name"),
        description: text(info, "description") ?? `The tools of the MCP server ${name}.`,
        version: text(info, "version"),
        mcp: { capabilities, instructions },
        ...skillsFromTools(capabilities.tools ? await listTools(signal) : []),
      };
    },

    async *send({ skill, parts: sent, metadata: meta }, { signal }) {
      if (!skill?.tool) throw new WaybillError("UNKNOWN_SKILL", `${name} takes only calls to its tools.`);
      const args = dataOf(sent);
      const headers = paramHeaders(mirroredArguments(skill.tool.inputSchema), args);
      const raw = await request(
        "tools/call",
        { name: skill.id, arguments: args, _meta: portableMeta(meta) },
        { signal, headers },
      );
      if (raw.resultType !== undefined && raw.resultType !== "complete") {
        throw new WaybillError(
          "INVALID_AGENT_RESPONSE",
          `${name} answered with a kind of result that we did not ask for.`,
        );
      }
      const result = check(toolResultSchema, raw, "INVALID_AGENT_RESPONSE", `result of ${name}`);
      const { parts, metadata } = partsFromResult(result);
      yield result.isError
        ? { status: { state: STATE.failed, parts }, metadata }
        : { artifacts: [{ artifact: { artifactId: "result", parts } }], status: { state: STATE.completed }, metadata };
    },

    async close() {
      closing.abort(new WaybillError("SHUTTING_DOWN", "The gateway is shutting down."));
      await (await opening?.catch(() => undefined))?.close();
    },
  };
}

function text(holder: unknown, key: string): string | undefined {
  const value = valueAt(holder, [key]);
  return typeof value === "string" && value ? value : undefined;
}
