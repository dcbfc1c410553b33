import * as z from "zod";
import { httpUrl, list, scalar } from "../units.ts";
import { cacheSettings, httpSettings } from "./common.ts";
import { defineKind } from "./kind.ts";

const serverSettings = { relay: list(z.enum(["sampling", "roots"])).optional(), ...cacheSettings };

/** An MCP server at a URL. */
export const mcpKind = defineKind({
  name: "mcp",
  settings: { mcp: httpUrl.optional(), ...httpSettings, ...serverSettings },
  speaksMcp: true,
  address: ["mcp"],
  url: ({ mcp }) => mcp,
  credentials: ({ mcp, auth, headers }) => [auth, headers, mcp],
});

/** An MCP server that the gateway starts, and talks to on its standard streams. */
export const commandKind = defineKind({
  name: "command",
  settings: {
    command: z.string().trim().min(1, "expected the name of a program").optional(),
    args: z.array(scalar).optional(),
    env: z.record(z.string(), scalar).optional(),
    cwd: z.string().optional(),
    isolation: z.enum(["shared", "caller"]).optional(),
    ...serverSettings,
  },
  speaksMcp: true,
  isChildProcess: true,
  address: ["command", "args"],
  credentials: ({ env }) => [env],
});
