// A stand-in for a model. It speaks the chat completions API, and its three moves are fixed.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

function nextMove(messages) {
  const [article, count] = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
  const call = (name, args) => ({
    tool_calls: [
      {
        index: 0,
        id: `call_${messages.length}`,
        type: "function",
        function: { name, arguments: JSON.stringify(args) },
      },
    ],
  });
  if (!article) return call("library__find", { topic: messages.at(-1).content });
  if (!count) return call("words__count", { text: article });
  return { content: `The article has ${count}.` };
}

/** Gives the API's URL. */
export async function scriptedModel() {
  const server = createServer(async (request, response) => {
    const delta = nextMove((await json(request)).messages);
    const chunk = { choices: [{ index: 0, delta, finish_reason: delta.tool_calls ? "tool_calls" : "stop" }] };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}/v1`;
}
