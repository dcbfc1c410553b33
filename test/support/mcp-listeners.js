import { bearer, mcpClient } from "./clients.js";
import { postJson } from "./http.js";

export const EVERY_LIST = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };

/** An official client that listens for every list and for `uris`. `heard` holds each notification as one line. */
export async function listener(url, { era = "modern", key, uris = [] } = {}) {
  const client = await mcpClient(url, { era, key });
  const heard = [];
  client.fallbackNotificationHandler = async ({ method, params }) => {
    heard.push(params?.uri ?? method.split("/")[1]);
  };
  if (era === "modern") {
    const subscription = await client.listen({ ...EVERY_LIST, resourceSubscriptions: uris });
    return { client, heard, subscription, stop: () => subscription.close() };
  }
  for (const uri of uris) await client.subscribeResource({ uri });
  return { client, heard, stop: () => Promise.all(uris.map((uri) => client.unsubscribeResource({ uri }))) };
}

/** A legacy session without an SDK, which opens no stream unless told to. */
export async function bareSession(url, key) {
  const headers = bearer(key);
  const post = (method, params) => postJson(url, { jsonrpc: "2.0", id: 1, method, params }, headers);
  const clientInfo = { name: "bare", version: "1" };
  const greeting = await post("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
  await greeting.text();
  headers["mcp-session-id"] = greeting.headers.get("mcp-session-id");
  return {
    subscribe: async (uri) => JSON.parse(/\{.*\}/.exec(await (await post("resources/subscribe", { uri })).text())[0]),
    send: (method) => fetch(url, { method, headers: { ...headers, accept: "text/event-stream" } }),
  };
}
