import type { OpenBroker } from "../../../src/kinds/inbox/broker.ts";

/** Few need a broker's client, so each loads on demand. */
export const openBroker: OpenBroker = async (setting, topic) =>
  setting.kind === "redis"
    ? (await import("./redis.ts")).redisBroker(setting, topic)
    : (await import("./kafka.ts")).kafkaBroker(setting, topic);
