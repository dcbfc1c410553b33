import { setTimeout as sleep } from "node:timers/promises";
import kafkajs, { type SASLOptions } from "kafkajs";
import { messageOf } from "../../../protocol/errors.ts";
import type { BrokerSetting } from "../../../src/config/kinds/broker.ts";
import type { Broker, BrokerPosition } from "../../../src/kinds/inbox/broker.ts";
import { stopIdleTimers } from "./kafkajs-timer.ts";

const CONNECT_MS = 3000;
const REQUEST_MS = 5000;
/** Kafka answers with these errors while it makes a topic on first use, or elects a partition's leader. */
const PASSING = ["UNKNOWN_TOPIC_OR_PARTITION", "LEADER_NOT_AVAILABLE", "NOT_LEADER_FOR_PARTITION"];
const MAX_SETTLE_MS = 3000;
const SETTLE_POLL_MS = 100;

const ADVICE: Record<string, string> = {
  UNKNOWN_TOPIC_OR_PARTITION: "There is no such topic. Create the topic, or let the cluster do so on first use.",
  TOPIC_AUTHORIZATION_FAILED:
    "Access is denied. The user needs Describe and Write on the topic, and Create while there is none.",
  ILLEGAL_SASL_STATE: "This port takes no SASL login. Name one that does, or remove username and password.",
};

stopIdleTimers();

/** A Kafka topic. Messages go to its partitions round-robin, and its own retention bounds its size. */
export function kafkaBroker(setting: BrokerSetting, topic: string): Broker {
  const kafka = new kafkajs.Kafka({
    clientId: "waybill",
    brokers: setting.servers.map(({ host, port }) => `${host}:${port}`),
    ssl: setting.tls,
    sasl: saslOf(setting),
    connectionTimeout: CONNECT_MS,
    requestTimeout: REQUEST_MS,
    // Each attempt to connect goes to the next server.
    retry: { retries: setting.servers.length - 1, initialRetryTime: 50, maxRetryTime: 200 },
    logLevel: kafkajs.logLevel.NOTHING,
  });
  const admin = kafka.admin();
  const producer = kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
  let partitions = 0;
  let turn = Math.floor(Math.random() * 2 ** 16);
  let last: Promise<unknown> = admin.connect().then(() => producer.connect());
  last.catch(() => {});

  /** Requests go one after another, so that closing can wait for the last: one under way would connect again. */
  function request<T>(send: () => Promise<T>): Promise<T> {
    const sent = last.then(send);
    last = sent;
    return sent.catch(explain);
  }

  async function settledOffsets() {
    for (const deadline = Date.now() + MAX_SETTLE_MS; ; await sleep(SETTLE_POLL_MS)) {
      try {
        // A cluster makes a topic on first use only for a producer, which asks for it even with nothing to send.
        if (partitions === 0) await producer.send({ topic, messages: [] });
        return await admin.fetchTopicOffsets(topic);
      } catch (error) {
        if (!PASSING.includes(typeOf(error)) || Date.now() > deadline) throw error;
      }
    }
  }

  async function ranges() {
    const offsets = await settledOffsets();
    partitions = offsets.length;
    return offsets.map(({ partition, low, high }) => ({ partition: `${partition}`, start: +low, end: +high }));
  }

  return {
    ranges: () => request(ranges),

    append: (messages) =>
      request(async () => {
        if (partitions === 0) await ranges();
        const records = messages.map(({ jti, handle, skill, delivery }) => {
          const headers = { delivery: String(delivery), ...(skill && { skill }) };
          return { partition: turn++ % partitions, key: jti, value: handle, headers };
        });
        const batches = await producer.send({ topic, messages: records, acks: -1, timeout: REQUEST_MS });
        const next = new Map(batches.map(({ partition, baseOffset }) => [partition, Number(baseOffset)]));
        return records.map(({ partition }): BrokerPosition => {
          const position = next.get(partition);
          if (position === undefined) throw new Error(`Partition ${partition} has no leader.`);
          next.set(partition, position + 1);
          return { partition: `${partition}`, position };
        });
      }),

    async close() {
      await last.catch(() => {});
      await Promise.all([admin.disconnect(), producer.disconnect()]);
    },
  };
}

/** The name that Kafka's protocol has for an error, which KafkaJS may have wrapped. */
function typeOf(error: unknown): string {
  if (!(error instanceof Error)) return "";
  return "type" in error && typeof error.type === "string" ? error.type : typeOf(error.cause);
}

function explain(error: unknown): never {
  const message = ADVICE[typeOf(error)] ?? messageOf(error);
  const isHangUp = message === "Closed connection";
  throw new Error(isHangUp ? "It hung up, as it does when it stops, or when it asks for TLS or a login." : message);
}

function saslOf({ sasl: mechanism = "plain", username, password }: BrokerSetting): SASLOptions | undefined {
  return username && password ? { mechanism, username, password } : undefined;
}
