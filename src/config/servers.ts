/** The blocks in which MCP clients list their servers. Each entry is an agent whose settings have other names. */
import * as z from "zod";
import { isObject, type JsonObject, valueAt } from "../../protocol/json.ts";
import { agentFields } from "./agents.ts";
import { flag } from "./units.ts";

/** In order: Claude and Cursor, VS Code's mcp.json, and both spellings in VS Code's settings.json. */
export const SERVER_BLOCKS = [["mcpServers"], ["servers"], ["mcp", "servers"], ["mcp.servers"]];

export const URL_KEYS = ["url", "serverUrl", "httpUrl"];

/** Keys that only the MCP client reads. The gateway ignores them. */
export const CLIENT_KEYS = [
  ...["type", "transportType", "disabled", "autoApprove", "alwaysAllow", "trust"],
  ...["dev", "gallery", "version"],
];

export function isDisabled(server: unknown): boolean {
  return isObject(server) && flag.safeParse(server.disabled).data === true;
}

/** Converts a server's entry to an agent's settings. Drops the keys that its client would ignore too. */
export function agentOfServer(server: JsonObject): JsonObject {
  const isRemote = server.command === undefined;
  const isUnused = (key: string, value: unknown) =>
    (key === "timeout" && typeof value === "number") ||
    (isRemote ? ["env", "envFile", "args", "cwd"].includes(key) : key === "headers" && JSON.stringify(value) === "{}");
  const entries = Object.entries(server).filter(([key, value]) => !CLIENT_KEYS.includes(key) && !isUnused(key, value));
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

/** Returns each block of servers in the settings, with its path. */
export function blocksIn(settings: unknown): { path: string[]; servers: JsonObject }[] {
  return SERVER_BLOCKS.flatMap((path) => {
    const servers = valueAt(settings, path);
    return isObject(servers) ? { path, servers } : [];
  });
}
