import { createPrivateKey, sign } from "node:crypto";
import { createReadStream } from "node:fs";
import { IncomingMessage, ServerResponse } from "node:http";
import { resolve } from "node:path";
import { getHeapStatistics } from "node:v8";
import { hashShortTextsBy } from "../../protocol/encoding.ts";
import { valueAt } from "../../protocol/json.ts";
import { takeTurnsBy } from "../../protocol/timers.ts";
import type { CreateSign } from "../../src/auth/keys/signing-key.ts";
import type { Environment } from "../../src/config/file/read.ts";
import { isPostgres } from "../../src/config/schema.ts";
import { timerAlarm } from "../../src/io/alarm.ts";
import { consoleLog } from "../../src/io/log.ts";
import type { Platform } from "../../src/platform.ts";
import { mcpAgent } from "../mcp/agent.ts";
import { openAiProvider } from "../model/provider.ts";
import { remoteAgent } from "../remote-agent.ts";
import { openBroker } from "./brokers/open.ts";
import { childTransport } from "./children/child-wire.ts";
import { digest } from "./digest.ts";
import { createHttp } from "./http/client.ts";
import { openRecords, placeOf, unusableStore } from "./store/records.ts";
import { type ServedStore, serveSqlite } from "./store/served-store.ts";
import { IN_MEMORY } from "./store/sqlite.ts";
import { waitInLine } from "./turns.ts";

export interface NodeOptions {
  /** What the relative paths of the store and of commands start from. By default, the working directory. */
  directory?: string;
  /** Where our keys, `OTEL_*`, the proxies' variables and `NODE_EXTRA_CA_CERTS` are looked for. By default, `process.env`. */
  env?: Environment;
}

/** The platform for one gateway on Node: SQLite or PostgreSQL, undici and child processes. */
export function nodePlatform({ directory = process.cwd(), env = process.env }: NodeOptions = {}): Platform {
  takeTurnsBy(waitInLine);
  hashShortTextsBy(digest);
  const outgoing = createHttp({ env });
  let served: ServedStore | undefined;
  return {
    async open(config, log = consoleLog) {
      const path = placeOf(config, directory);
      if (isPostgres(config.store) || path === IN_MEMORY) return openRecords(config, directory, env);
      served = await serveSqlite({ path, env }, log).catch((error: unknown) => {
        throw unusableStore(config, directory, error);
      });
      return served;
    },
    rereadKeys: async () => served?.rereadKeys(),
    env,
    http: outgoing.http,
    createAgent: (setup) =>
      setup.config.command
        ? mcpAgent(childTransport(setup, directory), setup)
        : remoteAgent({ ...setup, speaksGrpc: true }, (path) => createReadStream(resolve(directory, path))),
    createProvider: openAiProvider,
    openBroker,
    createAlarm: timerAlarm,
    heapBytes: getHeapStatistics().heap_size_limit,
    createSign,
    remoteAddress: (bindings) => incomingOf(bindings)?.socket.remoteAddress,
    httpVersion: (bindings) => incomingOf(bindings)?.httpVersion,
    hangUp: (bindings) => void incomingOf(bindings)?.socket.destroy(),
    onHangUp,
    async close() {
      await outgoing.close();
      served?.unlock();
    },
  };
}

function incomingOf(bindings: unknown): IncomingMessage | undefined {
  const incoming = valueAt(bindings, ["incoming"]);
  return incoming instanceof IncomingMessage ? incoming : undefined;
}

/** On Node 20, making a request's signal takes a twentieth of a call's CPU. */
function onHangUp(bindings: unknown, listener: () => void): boolean {
  const outgoing = valueAt(bindings, ["outgoing"]);
  if (!(outgoing instanceof ServerResponse)) return false;
  const onClose = () => outgoing.writableFinished || listener();
  if (outgoing.closed) onClose();
  // Each call of a batch listens.
  else outgoing.setMaxListeners(0).on("close", onClose);
  return true;
}

/** Web Crypto signs on another thread, and the trip there costs more than the signature. */
const createSign: CreateSign = (jwk) => {
  const key = createPrivateKey({ key: { ...jwk }, format: "jwk" });
  const digest = jwk.kty === "EC" ? "sha256" : null;
  return (input) => sign(digest, Buffer.from(input), { key, dsaEncoding: "ieee-p1363" }).toString("base64url");
};
