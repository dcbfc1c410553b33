import type { Socket } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Agent } from "undici";
import { valueAt } from "../../../protocol/json.ts";
import type { Http, HttpRequest, HttpResponse } from "../../../src/io/http.ts";
import { GrpcOnDemand } from "../grpc/on-demand.ts";
import { MicroBatch } from "../micro-batch.ts";
import { type CheckAddress, Dialer, type DialerOptions } from "./dialer.ts";
import { HttpReply } from "./reply.ts";

/** A balancer's cookies alone can fill Node's default of 16 KiB. */
const MAX_HEADER_BYTES = 64 * 1024;
const HUNG_UP: unknown[] = ["UND_ERR_SOCKET", "ECONNRESET", "EPIPE"];
const CONTINUE = /^HTTP\/1\.[01] 100/;
const STATUS_END = "HTTP/1.1 100".length;

export interface HttpClient {
  http: Http;
  close(): Promise<void>;
}

/** The Http port on undici's own interface, which has several times the throughput of `fetch`. */
export function createHttp(options: DialerOptions = {}): HttpClient {
  // A connection that was made without a guard, or under another, must not serve a guarded request.
  const pools = new Map<CheckAddress | undefined, { dialer: Dialer; agent: Agent }>();
  const replies = new MicroBatch();
  const grpc = new GrpcOnDemand();

  function poolFor({ checkAddress }: HttpRequest) {
    const pool = pools.get(checkAddress) ?? createPool(new Dialer(options, checkAddress));
    pools.set(checkAddress, pool);
    return pool;
  }

  async function send(request: HttpRequest): Promise<HttpResponse> {
    const { url, method, headers, body, signal } = request;
    const pool = poolFor(request);
    // A request on a dead connection has an unknown outcome, while one that finds no connection can go elsewhere.
    // With undici's own turn, this puts a poll for I/O before the write, which drops what the peer has closed.
    await nextTurn();
    const reply = new HttpReply(signal, replies);
    pool.agent.dispatch({ origin: url.origin, path: url.pathname + url.search, method, headers, body }, reply);
    const response = await reply.response;
    await replies.join();
    return response;
  }

  return {
    http(request) {
      if (request.grpc) {
        return grpc.send(request, request.grpc, (origin) => poolFor(request).dialer.dial(origin, { allowH2: true }));
      }
      if (request.method !== "GET") return send(request);
      // A server may close an idle connection just as we write. A GET does no work, and so is safe to repeat.
      return send(request).catch((error: unknown) => {
        if (HUNG_UP.includes(valueAt(error, ["code"]))) return send(request);
        throw error;
      });
    },
    async close() {
      grpc.close();
      for (const { dialer } of pools.values()) dialer.close();
      await Promise.all([...pools.values()].map(({ agent }) => agent.destroy()));
    },
  };
}

function createPool(dialer: Dialer): { dialer: Dialer; agent: Agent } {
  const agent = new Agent({
    // A task's deadline bounds the wait, and may well be longer than undici's five minutes.
    headersTimeout: 0,
    bodyTimeout: 0,
    maxHeaderSize: MAX_HEADER_BYTES,
    connect({ protocol, host }, done) {
      dialer.dial(new URL(`${protocol}//${host}`)).then(
        (socket) => done(null, toleratingContinue(socket)),
        (error) => done(error, null),
      );
    },
  });
  return { dialer, agent };
}

/**
 * A client must take a 100 that it did not ask for (RFC 9110, 15.2). Undici hangs up on one, after the work has begun,
 * but passes over any other interim status. So a reply that begins with 100 reaches it as 102.
 */
function toleratingContinue(socket: Socket): Socket {
  let answered = socket.bytesWritten;
  return socket.on("readable", () => {
    const written = socket.bytesWritten;
    if (written === answered || socket.readableLength === 0) return;
    answered = written;
    const start: Buffer = socket.read();
    if (CONTINUE.test(start.toString("latin1", 0, STATUS_END))) start.write("2", STATUS_END - 1);
    socket.unshift(start);
  });
}
