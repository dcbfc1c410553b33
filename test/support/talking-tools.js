import * as z from "zod";

export const say = (text) => ({ content: [{ type: "text", text }] });

export const COLOUR_FORM = {
  type: "object",
  properties: { colour: { type: "string", enum: ["red", "blue"] } },
  required: ["colour"],
};
export const SIGN_IN = "https://login.example/start?state=1";

/**
 * Gives an `McpServer` tools that talk back. `era` is that of its SDK. `seen` keeps what happened
 * inside it, and the tool `seen` gives that out, for a server in another process.
 */
export function registerTalkingTools(server, era, seen = []) {
  const tool = (name, shape, run) =>
    server.registerTool(name, { inputSchema: z.object(shape) }, (args, extra) => {
      const request = era === "modern" ? extra.mcpReq : { ...extra, notify: extra.sendNotification };
      return run(args, request);
    });
  const asking = (name, method, params, legacy) =>
    tool(name, {}, async (_, request) => {
      if (era === "legacy") {
        request.signal.addEventListener("abort", () => seen.push(`${name} stopped`));
        return say(JSON.stringify(await legacy(params)));
      }
      const answer = request.inputResponses?.it;
      if (answer) return say(JSON.stringify(answer));
      return { resultType: "input_required", inputRequests: { it: { method, params } }, requestState: "asked" };
    });
  const elicit = (params) => server.server.elicitInput(params);

  asking("paint", "elicitation/create", { message: "Which colour?", requestedSchema: COLOUR_FORM }, elicit);
  const visit = { mode: "url", message: "Sign in.", url: SIGN_IN, ...(era === "legacy" && { elicitationId: "e" }) };
  asking("sign-in", "elicitation/create", visit, elicit);
  const prompt = { messages: [{ role: "user", content: { type: "text", text: "Hi" } }], maxTokens: 5 };
  asking("sample", "sampling/createMessage", prompt, (params) => server.server.createMessage(params));

  tool("count", { to: z.number(), every: z.number().optional() }, async ({ to, every = 0 }, { notify, _meta }) => {
    for (let progress = 1; progress <= to; progress++) {
      await new Promise((resolve) => setTimeout(resolve, every));
      const params = { progressToken: _meta.progressToken, progress, total: to, message: `at ${progress}` };
      await notify({ method: "notifications/progress", params });
    }
    return say("counted");
  });
  tool("hang", {}, async (_, { signal }) => {
    seen.push("hang began");
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
    seen.push("hang stopped");
    return say("stopped");
  });
  tool("seen", {}, () => say(seen.join(", ")));
  tool("pid", {}, () => say(String(process.pid)));
  tool("bulk", { bytes: z.number() }, ({ bytes }) => say("ab ".repeat(bytes / 3)));
  return server;
}
