import * as z from "zod";
import { httpUrl, list, scalar } from "../units.ts";
import { cacheSettings, httpSettings } from "./common.ts";
import { defineKind } from "./kind.ts";

const serverSettings = {
  relay: list(z.enum(["sampling", "roots"]))
    .optional()
    .describe("What the server may ask of an MCP caller, beside elicitation."),
  ...cacheSettings,
};

export const mcpKind = defineKind({
  name: "mcp",
  settings: {
    mcp: httpUrl.optional().describe("An MCP server's URL, for Streamable HTTP or HTTP+SSE."),
    ...httpSettings,
    ...serverSettings,
  },
  speaksMcp: true,
  hasOnlyTools: true,
  address: ["mcp"],
  url: ({ mcp }) => mcp,
});

export const commandKind = defineKind({
  name: "command",
  settings: {
    command: z
      .string()
      .trim()
      .min(1, "expected the name of a program")
      .optional()
      .describe("A program that serves MCP on its standard streams."),
    args: z.array(scalar).optional().describe("The program's arguments."),
    env: z
      .record(z.string(), scalar)
      .optional()
      .describe("Its variables. Of ours it gets only PATH, HOME, the proxies, the CA files and the like."),
    cwd: z.string().optional().describe("The folder in which it runs."),
    isolation: z
      .enum(["caller", "shared"])
      .optional()
      .describe("Each caller has a child of its own, unless this is shared."),
    ...serverSettings,
  },
  speaksMcp: true,
  hasOnlyTools: true,
  isChildProcess: true,
  address: ["command", "args"],
  credentials: ({ env }) => [env],
});
