import { isIP } from "node:net";
import { createClient, MultiErrorReply } from "@redis/client";
import { messageOf } from "../../../protocol/errors.ts";
import { valueAt } from "../../../protocol/json.ts";
import type { BrokerSetting } from "../../../src/config/kinds/broker.ts";
import type { Broker, BrokerRange } from "../../../src/kinds/inbox/broker.ts";

const CONNECT_MS = 3000;
const PARTITION = "0";

/** A Redis stream. Its `entries-added` count serves as an offset does in Kafka. */
export function redisBroker(
  { servers: [server], database, username, password, tls }: BrokerSetting,
  key: string,
): Broker {
  const plain = { ...server, connectTimeout: CONNECT_MS, reconnectStrategy: false } as const;
  const servername = isIP(server?.host ?? "") ? undefined : server?.host;
  const socket = tls ? { ...plain, ...tls, servername, tls: true as const } : plain;
  const client = createClient({ socket, database, username, password, disableClientInfo: true });
  // A failure also rejects the commands that it concerns.
  client.on("error", () => {});
  const connected = client.connect();
  connected.catch(() => {});

  return {
    async ranges() {
      try {
        await connected;
        return [spanOf(await client.xInfoStream(key))];
      } catch (error) {
        return /no such key/i.test(messageOf(error)) ? [] : explain(error);
      }
    },

    async append(messages, keep) {
      await connected.catch(explain);
      const transaction = client.multi();
      for (const { jti, handle, skill, delivery } of messages) {
        transaction.xAdd(key, "*", { jti, handle, delivery: String(delivery), ...(skill && { skill }) });
      }
      const trimmed = transaction.xTrim(key, "MAXLEN", keep).xInfoStream(key);
      const replies = await trimmed.exec().catch(explain);
      const first = spanOf(replies.at(-1)).end - messages.length;
      return messages.map((_, index) => ({ partition: PARTITION, position: first + index }));
    },

    async close() {
      if (client.isOpen) client.destroy();
    },
  };
}

function spanOf(info: unknown): BrokerRange {
  const [end, length] = [valueAt(info, ["entries-added"]), valueAt(info, ["length"])];
  if (typeof end !== "number" || typeof length !== "number") throw new Error("It takes Redis 7 or later, or Valkey.");
  return { partition: PARTITION, start: end - length, end };
}

/** Redis quotes the arguments of a command that it doesn't know, and they may be a password or a handle. */
function explain(error: unknown): never {
  const [cause = error] =
    error instanceof MultiErrorReply ? error.errors() : error instanceof AggregateError ? error.errors : [];
  throw new Error(messageOf(cause).replace(/, with args beginning with.*/s, ""));
}
