/** The blocks in which MCP clients list their servers. Each entry is an agent under other names. */
import * as z from "zod";
import { isObject, type JsonObject, valueAt } from "../../protocol/json.ts";
import { agentFields } from "./agents.ts";
import { flag } from "./units.ts";

/** Claude's and Cursor's; that of VS Code's mcp.json; and that of its settings.json, in both spellings. */
export const SERVER_BLOCKS = [["mcpServers"], ["servers"], ["mcp", "servers"], ["mcp.servers"]];

export const URL_KEYS = ["url", "serverUrl", "httpUrl"];

/** These steer the client, and mean nothing to a gateway. */
export const CLIENT_KEYS = [
  ...["type", "transportType", "disabled", "autoApprove", "alwaysAllow", "trust"],
  ...["dev", "gallery", "version"],
];

export function isDisabled(server: unknown): boolean {
  return isObject(server) && flag.safeParse(server.disabled).data === true;
}

/** An entry in our own words, less what its client would not use either. */
export function agentOfServer(server: JsonObject): JsonObject {
  const isRemote = server.command === undefined;
  const isIdle = (key: string, value: unknown) =>
    (key === "timeout" && typeof value === "number") ||
    (isRemote ? ["env", "envFile", "args", "cwd"].includes(key) : key === "headers" && JSON.stringify(value) === "{}");
  const entries = Object.entries(server).filter(([key, value]) => !CLIENT_KEYS.includes(key) && !isIdle(key, value));
  return Object.fromEntries(entries.map(([key, value]) => [URL_KEYS.includes(key) ? "mcp" : key, value]));
}

const serverSchema = z.preprocess((server: Record<string, unknown>) => {
  if (!isObject(server)) return server;
  return isDisabled(server) ? undefined : agentOfServer(server);
}, agentFields.optional());

const BLOCK_HELP = "The servers from an MCP client's settings, as they are. Each is an agent.";
const block = z.record(z.string(), serverSchema).optional().describe(BLOCK_HELP);

const inputs = z
  .array(z.looseObject({ id: z.string() }))
  .optional()
  .describe("VS Code's prompts. ${input:api-key} reads the variable INPUT_API_KEY.");

export const serverSettings = {
  mcpServers: block,
  servers: block,
  "mcp.servers": block,
  mcp: z
    .object({ servers: block, inputs }, "expected VS Code's { servers }. An agent goes under agents")
    .optional()
    .describe(BLOCK_HELP),
  inputs,
};

/** Each block that some settings have, with its path. */
export function blocksIn(settings: unknown): { path: string[]; servers: JsonObject }[] {
  return SERVER_BLOCKS.flatMap((path) => {
    const servers = valueAt(settings, path);
    return isObject(servers) ? { path, servers } : [];
  });
}
