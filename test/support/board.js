import { EventSourceParserStream } from "eventsource-parser/stream";
import { later } from "./cleanup.js";
import { bearer } from "./clients.js";

/** A gateway's blackboard, as one caller reaches it over HTTP. A path is a key, with or without a query. */
export function boardOf(url, key) {
  const send = (method, path, headers, init) =>
    fetch(`${url}/board${/^(\?|$)/.test(path) ? "" : "/"}${path}`, {
      method,
      headers: { ...bearer(key), ...headers },
      ...init,
    });
  const putText = (path, body, headers) => send("PUT", path, { "content-type": "text/plain", ...headers }, { body });
  return {
    send,
    putText,
    put: (path, value, headers) =>
      putText(path, JSON.stringify(value), { "content-type": "application/json", ...headers }),
    get: (path, headers) => send("GET", path, headers),
    read: async (path) => (await send("GET", path)).json(),
    delete: (path, headers) => send("DELETE", path, headers),
    /** Resolves once the watch stands. `take` gives its next events. */
    async watch(query, headers) {
      const leave = new AbortController();
      later(() => leave.abort());
      const { body } = await send("GET", query, { accept: "text/event-stream", ...headers }, { signal: leave.signal });
      const reader = body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
      const take = async (count) => {
        const events = [];
        while (events.length < count) {
          const { id, event, data } = (await reader.read()).value;
          events.push({ id, event, ...JSON.parse(data) });
        }
        return events;
      };
      const [ready] = await take(1);
      return { ready, take, close: () => leave.abort() };
    },
  };
}

/** A refusal's status and code. */
export async function refusalOf(request) {
  const response = await request;
  return [response.status, (await response.json()).code];
}
