import { inject } from "vitest";

const isWorker = inject("bundle") !== undefined;

/** What a platform can do that the other can't. A case that needs one of these is left out where it is missing. */
export const platform = {
  isWorker,
  runsCommands: !isWorker,
  /** On Workers, each shard discovers the agents for itself. */
  discoversOnce: !isWorker,
  /** A Worker is stopped without notice. */
  closesGracefully: !isWorker,
  /** Cloudflare routes by the host, so a Worker gets no request under a foreign one. */
  checksHost: !isWorker,
};

/** Starts a gateway on the platform of the project that is running: Node, or the built bundle under workerd. */
export const gateway = isWorker
  ? (await import("./worker-gateway.js")).workerGateway
  : (await import("./node-gateway.js")).nodeGateway;
