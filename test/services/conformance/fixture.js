/** The MCP server that the conformance suite's scenarios describe. */
import { getRequestListener } from "@hono/node-server";
import {
  createMcpHandler,
  ProtocolError,
  Server,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import * as z from "zod";
import { later } from "../../support/cleanup.js";
import { listen } from "../../support/http.js";
import { AUDIO, embedded, IMAGE, says, text } from "./content.js";
import { form, QUESTIONS, STRING } from "./questions.js";

async function logThrice({ mcpReq }) {
  for (const step of ["execution started", "processing data", "execution completed"]) {
    await mcpReq.log("info", `Tool ${step}`);
  }
  return says("Logged.");
}

const TOOLS = {
  test_simple_text: () => says("This is a simple text response for testing."),
  test_image_content: () => ({ content: [IMAGE] }),
  test_audio_content: () => ({ content: [AUDIO] }),
  test_embedded_resource: () => ({ content: [embedded("test://embedded-resource", "An embedded resource.")] }),
  test_multiple_content_types: () => ({
    content: [text("Three kinds:"), IMAGE, embedded("test://mixed-content-resource", "{}", "application/json")],
  }),
  test_error_handling: () => ({ ...says("This tool intentionally returns an error for testing"), isError: true }),
  test_tool_with_logging: logThrice,
  test_logging_tool: logThrice,
  async test_tool_with_progress({ mcpReq }) {
    const progressToken = mcpReq._meta?.progressToken;
    for (const progress of progressToken === undefined ? [] : [0, 50, 100]) {
      await mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress, total: 100 } });
    }
    return says("Done.");
  },
  ...QUESTIONS,
};

const user = (...blocks) => ({ messages: blocks.map((content) => ({ role: "user", content })) });

const PROMPTS = {
  test_simple_prompt: { get: () => user(text("This is a simple prompt for testing.")) },
  test_prompt_with_arguments: {
    takes: ["arg1", "arg2"],
    get: ({ arg1, arg2 }) => user(text(`Prompt with arguments: arg1='${arg1}', arg2='${arg2}'`)),
  },
  test_prompt_with_embedded_resource: {
    takes: ["resourceUri"],
    get: ({ resourceUri }) => user(embedded(resourceUri, "An embedded resource."), text("Process it.")),
  },
  test_prompt_with_image: { get: () => user(IMAGE, text("Analyze it.")) },
  test_input_required_result_prompt: {
    get: (_, { mcpReq }) =>
      mcpReq.inputResponses?.user_context
        ? user(text(JSON.stringify(mcpReq.inputResponses)))
        : {
            resultType: "input_required",
            inputRequests: { user_context: form("Which context?", { context: STRING }) },
          },
  },
};

const RESOURCES = {
  "test://static-text": { mimeType: "text/plain", text: "This is the content of the static text resource." },
  "test://static-binary": { mimeType: IMAGE.mimeType, blob: IMAGE.data },
  "test://watched-resource": { mimeType: "text/plain", text: "Watch this." },
};

function read(uri) {
  const [, id] = /^test:\/\/template\/([^/]+)\/data$/.exec(uri) ?? [];
  const content = id ? { mimeType: "application/json", text: JSON.stringify({ id }) } : RESOURCES[uri];
  if (!content) throw new ProtocolError(-32602, "Resource not found", { uri });
  return { contents: [{ uri, ...content }] };
}

const about = (name) => ({ name, description: `The fixture's ${name}.` });

function createServer(tools) {
  const changing = { listChanged: true };
  const capabilities = {
    tools: changing,
    prompts: changing,
    resources: { subscribe: true },
    completions: {},
    logging: {},
  };
  const server = new Server({ name: "conformance-fixture", version: "1.0.0" }, { capabilities });
  const methods = {
    "tools/list": () => ({
      tools: Object.entries(tools).map(([name, { input }]) => ({
        ...about(name),
        inputSchema: input ? z.toJSONSchema(input) : { type: "object" },
      })),
    }),
    "tools/call": ({ name, arguments: args }, context) => (tools[name].run ?? tools[name])(context, args),
    "prompts/list": () => ({
      prompts: Object.entries(PROMPTS).map(([name, { takes = [] }]) => ({
        ...about(name),
        arguments: takes.map((argument) => ({ ...about(argument), required: true })),
      })),
    }),
    "prompts/get": ({ name, arguments: args }, context) => PROMPTS[name].get(args, context),
    "resources/list": () => ({ resources: Object.keys(RESOURCES).map((uri) => ({ uri, ...about(uri) })) }),
    "resources/templates/list": () => ({
      resourceTemplates: [{ uriTemplate: "test://template/{id}/data", ...about("template") }],
    }),
    "resources/read": ({ uri }) => read(uri),
    "resources/subscribe": () => ({}),
    "resources/unsubscribe": () => ({}),
    "completion/complete": () => ({ completion: { values: ["paris", "park", "party"] } }),
  };
  for (const [method, answer] of Object.entries(methods)) {
    server.setRequestHandler(method, ({ params }, context) => answer(params, context));
  }
  return server;
}

function modernHandler() {
  const tools = {
    ...TOOLS,
    test_trigger_tool_change() {
      tools[`added_${Object.keys(tools).length}`] = TOOLS.test_simple_text;
      handler.notify.toolsChanged();
      return says("The tools changed.");
    },
    test_trigger_prompt_change() {
      handler.notify.promptsChanged();
      return says("The prompts changed.");
    },
  };
  const handler = createMcpHandler(() => createServer(tools), { legacy: "reject" });
  later(() => handler.close());
  return (request) => handler.fetch(request);
}

function legacyHandler() {
  const sessions = new Map();
  return async (request) => {
    const id = request.headers.get("mcp-session-id");
    if (id) return sessions.get(id)?.handleRequest(request) ?? new Response(null, { status: 404 });
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (session) => sessions.set(session, transport),
    });
    await createServer(TOOLS).connect(transport);
    return transport.handleRequest(request);
  };
}

/** The URL of a fixture that speaks one era alone. */
export async function fixture(era) {
  const { url } = await listen(getRequestListener(era === "modern" ? modernHandler() : legacyHandler()));
  return `${url}/mcp`;
}
