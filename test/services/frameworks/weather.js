/** The agent that the frameworks' pages call, and a gateway in front of it. */
import { request as forward } from "node:http";
import { text } from "node:stream/consumers";
import { verifyHandle } from "../../../protocol/handle/index.ts";
import { a2aAgent } from "../../support/a2a-agent.js";
import { gateway } from "../../support/gateway.js";
import { listen } from "../../support/http.js";

export const key = crypto.randomUUID();
export const MODEL_KEY = crypto.randomUUID();
/** No script knows it, so a model can have it only from the agent. */
export const forecast = `Rain in Oslo, bulletin ${Date.now()}.`;

export async function gatewayTo(weather, settings) {
  const { url } = await gateway({ agents: { weather }, callers: { app: { key, allow: ["weather"] } }, ...settings });
  return {
    url,
    env: { WAYBILL_URL: url, WAYBILL_KEY: key },
    /** The claims of each handle, verified as an agent would. */
    claims: (metadata) =>
      Promise.all(
        metadata.map((entry) =>
          verifyHandle(entry["waybill/handle"], {
            jwks: `${url}/.well-known/jwks.json`,
            audience: new URL(weather.a2a ?? weather.mcp).origin,
          }),
        ),
      ),
  };
}

export const handed = (parts) => ({ sub: "app", to: "weather", payload: { skill: "forecast", parts } });

export const weatherAgent = ({ question } = {}) =>
  a2aAgent({
    streaming: true,
    card: { skills: [{ id: "forecast", name: "Forecast", description: "Forecasts the weather.", tags: ["weather"] }] },
    execute(turn) {
      if (question && !turn.isAnswer) return turn.status("INPUT_REQUIRED", question);
      turn.status("WORKING", "Reading the sky.");
      turn.artifact(forecast);
      turn.status("COMPLETED");
    },
  });

/** Passes requests on to a port, and keeps the A2A `messages` among them. ADK shows its agents no metadata. */
export async function tap(port) {
  const messages = [];
  const server = await listen(async (incoming, response) => {
    const { method, url: path, headers } = incoming;
    const body = await text(incoming);
    const message = body && JSON.parse(body).params?.message;
    if (message) messages.push(message);
    forward({ host: "127.0.0.1", port, method, path, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    )
      .on("error", () => response.destroy())
      .end(body);
  });
  return { ...server, messages };
}
