/** Preloaded into peers that have no host flag, and would otherwise listen on every interface. */
import { Server } from "node:net";

const { listen } = Server.prototype;

Server.prototype.listen = function (port, ...rest) {
  if (!/^\d+$/.test(String(port))) throw new Error("Only listen(port, …) can be kept on loopback.");
  return listen.call(this, Number(port), "127.0.0.1", ...rest.filter((argument) => typeof argument === "function"));
};
