import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

/** A port below those that systems hand out, so that nobody is given it before its process listens. */
export async function freePort(taken = []) {
  for (let tries = 0; tries < 100; tries++) {
    const port = randomInt(12_000, 20_000);
    if (taken.includes(port)) continue;
    const server = createServer().listen(port, "127.0.0.1");
    if (!(await once(server, "listening").catch(() => undefined))) continue;
    await once(server.close(), "close");
    return port;
  }
  throw new Error("There is no free port.");
}

export async function freePorts(count) {
  const ports = [];
  while (ports.length < count) ports.push(await freePort(ports));
  return ports;
}
