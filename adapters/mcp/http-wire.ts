import { WaybillError } from "../../protocol/errors.ts";
import { isObject, type JsonObject } from "../../protocol/json.ts";
import type { AgentSetup } from "../../src/handoff/agent.ts";
import type { Dial, Exchange } from "./wire.ts";

const GOODBYE_MS = 1000;

/** Streamable HTTP, over the agent's link. */
export function httpWire(url: URL, { name, link }: AgentSetup): Dial {
  return (onMessage) => {
    let session: Record<string, string> = {};
    let isOpen = true;

    const post = (message: JsonObject, { signal, headers }: Exchange) =>
      link.request({
        url,
        method: "POST",
        headers: {
          "content-type": "application/json",
          accept: "application/json, text/event-stream",
          ...session,
          ...headers,
        },
        body: JSON.stringify(message),
        signal,
      });

    return {
      mayIgnore: false,
      get isOpen() {
        return isOpen;
      },

      async request(message, exchange) {
        const response = await post(message, exchange);
        const { status } = response;
        const sessionId = response.header("mcp-session-id");
        if (sessionId && message.method === "initialize") session = { "mcp-session-id": sessionId };
        if ((status === 404 || status === 400) && session["mcp-session-id"]) {
          isOpen = false;
          response.discard();
          throw new WaybillError("AGENT_UNREACHABLE", `${name} has ended our session.`);
        }
        if (status === 400 || status === 404) {
          // The modern era gives its protocol errors these statuses.
          const body = await link.json(response).catch(() => undefined);
          if (isObject(body) && isObject(body.error)) return body;
        } else if (status !== 200) response.discard();
        if (status !== 200) throw link.statusError(response);

        for await (const reply of link.messages(response)) {
          if (!isObject(reply)) continue;
          if (typeof reply.method === "string") onMessage(reply);
          else if (String(reply.id) === String(message.id) || reply.error) return reply;
        }
        throw new WaybillError("OUTCOME_UNKNOWN", `${name} ended its reply without a result.`);
      },

      async post(message, exchange) {
        (await post(message, exchange)).discard();
      },

      async close() {
        if (!isOpen || !session["mcp-session-id"]) return;
        isOpen = false;
        const goodbye = link.request({
          url,
          method: "DELETE",
          headers: session,
          signal: AbortSignal.timeout(GOODBYE_MS),
        });
        (await goodbye.catch(() => undefined))?.discard();
      },
    };
  };
}
