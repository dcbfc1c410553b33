import { vi } from "vitest";
import { standIn } from "./http.js";

/**
 * A stand-in for an A2A agent whose failures a test controls. It echoes each message, but holds one that says
 * "hold" until `release()`. `status` is the HTTP status that it gives to work, and `state` how its tasks end.
 */
export async function worker(settings = {}, port = undefined) {
  const held = [];
  let atOnce = 0;
  const self = { settings, seen: [], messages: [], done: 0, mostAtOnce: 0, status: 200, state: "TASK_STATE_COMPLETED" };
  const server = await standIn(async ({ method, body }, response) => {
    if (method === "GET") {
      const supportedInterfaces = [{ url: server.url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
      return { name: "Worker", supportedInterfaces, skills: [{ id: "echo" }] };
    }
    const { message } = body.params;
    const text = message.parts.map((part) => part.text).join(" ");
    self.seen.push(text);
    self.messages.push(message);
    if (self.status !== 200) return void response.writeHead(self.status).end();
    self.mostAtOnce = Math.max(self.mostAtOnce, ++atOnce);
    if (text === "hold") await new Promise((resolve) => held.push(resolve));
    atOnce--;
    self.done++;
    const task = {
      id: crypto.randomUUID(),
      status: { state: self.state },
      artifacts: [{ artifactId: "out", parts: [{ text }] }],
    };
    return { jsonrpc: "2.0", id: body.id, result: { task } };
  }, port);
  const release = async () => (await vi.waitUntil(() => held.shift(), 15_000))();
  return Object.assign(self, server, { release });
}
