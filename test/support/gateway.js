import { inject } from "vitest";

const isWorker = inject("bundle") !== undefined;

/** Starts a gateway on the platform of the project that is running: Node, or the built bundle under workerd. */
export const gateway = isWorker
  ? (await import("./worker-gateway.js")).workerGateway
  : (await import("./node-gateway.js")).nodeGateway;
