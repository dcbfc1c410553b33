import kafkajs, { type SASLOptions } from "kafkajs";
import type { BrokerSetting } from "../../../src/config/kinds/broker.ts";
import type { Broker, BrokerPosition } from "../../../src/kinds/inbox/broker.ts";

const CONNECT_MS = 3000;
const REQUEST_MS = 5000;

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
    return sent;
  }

  async function ranges() {
    const offsets = await admin.fetchTopicOffsets(topic);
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

function saslOf({ sasl: mechanism = "plain", username, password }: BrokerSetting): SASLOptions | undefined {
  return username && password ? { mechanism, username, password } : undefined;
}
