import type { OpenBroker } from "../../../src/kinds/inbox/broker.ts";

/** Few gateways use a broker, so each client loads on demand. */
export const openBroker: OpenBroker = async (setting, topic) =>
  setting.kind === "redis"
    ? (await import("./redis.ts")).redisBroker(setting, topic)
    : (await import("./kafka.ts")).kafkaBroker(setting, topic);
