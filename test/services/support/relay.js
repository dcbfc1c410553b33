import { once } from "node:events";
import { connect, createServer } from "node:net";
import { later } from "../../support/cleanup.js";

/** Stands for the network before a server. Set `hangs` to drop all bytes, or `cutsAt` to lose the answer to a text. */
export async function relayTo(url) {
  const { hostname, port } = new URL(url);
  const relay = { hangs: false, cutsAt: undefined };
  const sockets = new Set();
  const server = createServer((near) => {
    const far = connect(port, hostname);
    let isCut = false;
    near.on("data", (bytes) => {
      if (relay.cutsAt && bytes.includes(relay.cutsAt)) [isCut, relay.cutsAt] = [true, undefined];
      if (!relay.hangs) far.write(bytes);
    });
    far.on("data", (bytes) => (isCut ? near.destroy() : relay.hangs || near.write(bytes)));
    for (const socket of [near, far]) {
      sockets.add(socket.setNoDelay().on("error", () => {}));
      socket.on("close", () => near.destroy() && far.destroy());
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  later(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return Object.assign(relay, { url: Object.assign(new URL(url), { port: server.address().port }).href });
}
