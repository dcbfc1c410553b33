/** The gateway's own tools, and where they are listed. */

import * as z from "zod";
import { messageTool } from "../../../../cards/message-tool.ts";
import { anyObject } from "../../../../protocol/json.ts";
import type { Tool } from "../../../../protocol/mcp/tool.ts";
import { kindOf } from "../../../config/agents.ts";
import { asksPeople } from "../../../config/sections/policies.ts";
import { isPersonal } from "../../../config/sections/upstream-auth.ts";
import { agentOf, callerOf, visibleGrants } from "../../http/request-context.ts";
import { mayPreview } from "../preview-size.ts";
import { READ, readInput } from "../previews/read-tool.ts";
import type { McpRequest } from "../services.ts";
import { boardToolsOf } from "./board-tools.ts";

export const OWN = {
  status: "waybill__task_status",
  reply: "waybill__task_reply",
  cancel: "waybill__task_cancel",
  search: "waybill__search",
  call: "waybill__call",
  route: "waybill__route",
} as const;

export const taskInput = z.object({ taskId: z.string().describe("The id that an unfinished call gave.") });

export const replyInput = taskInput.extend({
  message: z.string().optional().describe("The answer, in plain words."),
  data: anyObject.optional().describe("Or the fields of the form that the question came with."),
});

export const searchInput = z.object({
  query: z.string().describe("Words for what you want to do, or a tool's name. Leave it empty to browse."),
  limit: z.number().int().min(1).max(50).default(10),
});

/** If it ignored a misplaced argument, a filter would be lost and the call would still run. */
export const callInput = z.strictObject(
  {
    name: z.string().describe(`A tool's name, as ${OWN.search} gave it.`),
    arguments: anyObject.optional().describe("Its arguments, by its inputSchema."),
  },
  {
    error: ({ code }) => (code === "unrecognized_keys" ? 'put all of the tool\'s arguments in "arguments"' : undefined),
  },
);

const TASK_TOOLS = [
  readOnly(define(OWN.status, "Waits a while for an unfinished task, and gives its result or its state.", taskInput)),
  define(OWN.reply, "Answers the question of a task, and gives what follows.", replyInput),
  define(OWN.cancel, "Stops an unfinished task.", taskInput),
];

const SEARCH_DESCRIPTION = `Finds tools, best first. The best few come with their schemas. To get the schema of any \
other, search for its exact name. Use them through ${OWN.call}.`;

const SEARCH_TOOLS = [
  readOnly(define(OWN.search, SEARCH_DESCRIPTION, searchInput)),
  define(OWN.call, `Calls a tool that ${OWN.search} found, or that a result names.`, callInput),
];

const READ_TOOL = readOnly(
  define(READ, "Reads more of a large result that came in part: by pages, or by JSON Pointer.", readInput),
);

const ROUTE_TOOL = messageTool({
  id: OWN.route,
  name: "Send to the right agent",
  description: "Sends a request to whichever agent fits it best. Use it when you don't know which tool to call.",
  tags: [],
});

function define(name: string, description: string, input: z.ZodType): Tool {
  const { $schema: _dialect, ...inputSchema } = z.toJSONSchema(input, { io: "input" });
  return { name, description, inputSchema };
}

function readOnly(tool: Tool): Tool {
  return { ...tool, annotations: { readOnlyHint: true } };
}

/** The tools to list for a client: the agents' and our own. */
export function listedTools(request: McpRequest, tools: Tool[]): Tool[] {
  // The board belongs to the gateway, so its tools are not listed at an agent's own address.
  const board = agentOf(request) === undefined ? boardToolsOf(callerOf(request)) : [];
  const read = mayPreview(request) && !tools.some(({ name }) => name === READ) ? [READ_TOOL] : [];
  return [...(isSearchMode(request) ? SEARCH_TOOLS : withTaskTools(request, tools)), ...read, ...board];
}

function withTaskTools(request: McpRequest, tools: Tool[]): Tool[] {
  const grants = visibleGrants(request);
  const agent = agentOf(request);
  const inView = agent === undefined ? [...request.services.directory.catalog.keys()] : [agent];
  const open = inView.filter((name) => grants.reveals(name));
  const { directory } = request.services;
  if (open.every((name) => hasOnlyTools(request, name))) {
    // A call that waits for a person may get a notice, which names these tools.
    const mayWait =
      asksPeople(request.services.settings().config) ||
      open.flatMap((name) => directory.members(name)).some((name) => isPersonal(directory.config(name)));
    return mayWait ? [...tools, ...TASK_TOOLS.filter((own) => !tools.some(({ name }) => name === own.name))] : tools;
  }
  // Routing is useful only if some agent takes free-form messages and there is a choice to make.
  const hasChoice = agent === undefined && (open.length > 1 || request.services.settings().config.routes.length > 0);
  const ours = hasChoice ? [ROUTE_TOOL, ...TASK_TOOLS] : TASK_TOOLS;
  return [...tools, ...ours.filter((own) => !tools.some(({ name }) => name === own.name))];
}

export function isSearchMode({ c }: McpRequest): boolean {
  return c.req.query("mode") === "search";
}

/** Whether all of an agent's work is done by tools, as that of an MCP server or an HTTP API is. */
export function hasOnlyTools({ services: { directory } }: McpRequest, agent: string): boolean {
  return directory.members(agent).every((member) => kindOf(directory.config(member)).hasOnlyTools);
}
