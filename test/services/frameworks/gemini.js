import { standIn } from "../../support/http.js";

/**
 * A stand-in for a model behind Gemini's API. `script` has the parts of each answer, or a function of the request's
 * body that gives them. A stream sends them one by one.
 */
export async function geminiStandIn(script) {
  const chats = [];
  const { url } = await standIn(({ url, body }, response) => {
    const step = script[chats.push(body) - 1];
    if (!step) return void response.writeHead(400).end("The script has ended.");
    const parts = typeof step === "function" ? step(body) : step;
    const answer = (parts, finishReason) => ({ candidates: [{ content: { role: "model", parts }, finishReason }] });
    if (!url.includes(":streamGenerateContent")) return answer(parts, "STOP");
    const events = parts.map((part) => answer([part], part === parts.at(-1) ? "STOP" : undefined));
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
  });
  return { url, chats };
}
