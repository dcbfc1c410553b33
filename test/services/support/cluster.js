import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { a2aCaller, gist } from "../../support/a2a-callers.js";
import { later, scratchFolder } from "../../support/cleanup.js";
import { textOf } from "../../support/clients.js";
import { waybill } from "../../support/command.js";
import { closedPort, listen } from "../../support/http.js";
import { nodeGateway } from "../../support/node-gateway.js";
import { pagesOf } from "../../support/pages.js";
import { sharedStore } from "./database.js";

/**
 * Several gateways on one database, and at `url` a proxy that gives each request to the next of them. The cards of a
 * node name that node, unless `isHidden`: then they name the proxy. With `asProcesses`, each node is the built command,
 * which `kill(signal)` reaches; else it is a `nodeGateway`. `add()` starts one more.
 */
export async function startCluster(settings, { size = 2, isHidden = false, asProcesses = false, store } = {}) {
  const shared = await sharedStore();
  const nodes = [];
  let turn = 0;
  const { url } = await listen((incoming, outgoing) => {
    const serving = nodes.filter(({ isOut }) => !isOut);
    const { method, headers } = incoming;
    const forward = request(serving[turn++ % serving.length].url + incoming.url, { method, headers, agent: false });
    forward.on("response", (response) => {
      outgoing.writeHead(response.statusCode, response.headers).flushHeaders();
      pipeline(response, outgoing, () => {});
    });
    forward.on("error", () => outgoing.destroy());
    outgoing.on("close", () => forward.destroy());
    incoming.pipe(forward);
  });

  const start = asProcesses ? nodeProcess : nodeGateway;
  async function add(own) {
    const listen = `127.0.0.1:${isHidden ? (await closedPort()).port : 0}`;
    const all = { listen, store: store ?? shared.store, ...(isHidden && { publicUrl: url }), ...settings, ...own };
    const node = await start(all, { env: shared.env });
    if (isHidden) Object.assign(node, { url: `http://${listen}`, get: pagesOf(`http://${listen}`) });
    nodes.push(node);
    return node;
  }
  await Promise.all(Array.from({ length: size }, () => add()));
  return { url, nodes, add, store: store ?? shared.store, env: shared.env, get: pagesOf(url) };
}

/** Setting `isOut` on a node takes it from the proxy, as `kill` does. */
async function nodeProcess(settings, { env }) {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, "waybill.json"), JSON.stringify(settings));
  const { ready, child, exit, output } = waybill(["serve", "--config", "waybill.json"], { cwd, env });
  // A process that is paused would not hear the signal to end.
  later(() => child.kill("SIGKILL"));
  const url = await ready();
  const node = { url, exit, output, get: pagesOf(url) };
  node.kill = (signal) => {
    node.isOut = signal !== "SIGCONT";
    child.kill(signal);
  };
  return node;
}

/** An A2A client for each node. */
export function callersOf({ nodes }) {
  return Promise.all(nodes.map(({ url }) => a2aCaller(url, "JSONRPC 1.0")));
}

/** Reads a stream in the background, once its first event has come. `text()` is the artifact as the events build it. */
export async function hear(stream) {
  const events = [(await stream.next()).value];
  const ended = (async () => {
    for await (const event of stream) events.push(event);
  })();
  ended.catch(() => {});
  const add = (text, { task, artifactUpdate }) => {
    if (task?.artifacts) return textOf(task);
    return artifactUpdate
      ? (artifactUpdate.append ? text : "") + textOf({ artifacts: [artifactUpdate.artifact] })
      : text;
  };
  return { ended, gists: () => events.map(gist), text: () => events.reduce(add, "") };
}
