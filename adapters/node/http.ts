import type { Readable } from "node:stream";
import { Agent, buildConnector } from "undici";
import { WaybillError } from "../../protocol/errors.ts";
import type { Http } from "../../src/handoff/http.ts";

/** How long a body that nobody reads may take to end, before its connection is closed. */
const DRAIN_MS = 250;

/** The Http port on undici's own interface, which does several times the requests of `fetch`. */
export function createHttp(): { http: Http; close(): Promise<void> } {
  const dial = buildConnector({});
  const dispatcher = new Agent({
    // A task's deadline bounds the wait, and may well be longer than undici's five minutes.
    headersTimeout: 0,
    bodyTimeout: 0,
    connect: (options, done) =>
      dial(options, (...[error, socket]) => (error ? done(unreachable(error), null) : done(null, socket))),
  });
  return {
    async http({ url, ...request }) {
      const path = url.pathname + url.search;
      const { statusCode, headers, body } = await dispatcher.request({ origin: url.origin, path, ...request });
      return {
        status: statusCode,
        header: (name) => headers[name]?.toString(),
        body: chunksOf(body),
        discard: () => drain(body),
      };
    },
    close: () => dispatcher.destroy(),
  };
}

async function* chunksOf(body: Readable): AsyncGenerator<Uint8Array> {
  try {
    yield* body.iterator({ destroyOnReturn: false });
  } finally {
    drain(body);
  }
}

/** A stream is mostly left at its last event, just short of its end. Reading on saves the connection. */
function drain(body: Readable): void {
  if (body.readableEnded || body.destroyed) return;
  const timer = setTimeout(() => body.destroy(), DRAIN_MS).unref();
  body.on("error", () => {}).once("close", () => clearTimeout(timer));
  body.resume();
}

function unreachable(error: NodeJS.ErrnoException): WaybillError {
  return new WaybillError("AGENT_UNREACHABLE", `no connection (${error.code ?? error.message})`, { cause: error });
}
