// A plain load balancer: each request goes to the next node that says it is ready, and none is tried twice.
import { once } from "node:events";
import { createServer, request } from "node:http";
import { pipeline } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";

const CHECK_MS = 500;

export function isReady(url) {
  const isOk = (response) => response.text().then(() => response.ok);
  return fetch(`${url}/readyz`, { signal: AbortSignal.timeout(CHECK_MS) })
    .then(isOk)
    .catch(() => false);
}

/** While no node is ready, it tries them all. It ends with the `signal`. */
export async function startBalancer({ port, urls, signal }) {
  let ready = [];
  let turn = 0;
  const server = createServer((incoming, outgoing) => {
    const choices = ready.length > 0 ? ready : urls;
    const { method, headers } = incoming;
    const forward = request(choices[turn++ % choices.length] + incoming.url, { method, headers });
    forward.on("response", (response) => {
      pipeline(response, outgoing.writeHead(response.statusCode, response.headers), () => {});
    });
    forward.on("error", () => outgoing.destroy());
    outgoing.on("close", () => outgoing.writableFinished || forward.destroy());
    incoming.pipe(forward);
  });
  await once(server.listen(port, "127.0.0.1"), "listening");

  async function watch() {
    for (; !signal.aborted; await sleep(CHECK_MS)) {
      const answers = await Promise.all(urls.map(isReady));
      ready = urls.filter((_, i) => answers[i]);
    }
    server.close().closeAllConnections();
  }
  void watch();
}
