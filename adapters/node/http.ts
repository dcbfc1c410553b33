import { Agent, buildConnector } from "undici";
import { WaybillError } from "../../protocol/errors.ts";
import type { Http } from "../../src/handoff/http.ts";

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
        body,
        discard: () => void body.dump().catch(() => {}),
      };
    },
    close: () => dispatcher.destroy(),
  };
}

function unreachable(error: NodeJS.ErrnoException): WaybillError {
  return new WaybillError("AGENT_UNREACHABLE", `no connection (${error.code ?? error.message})`, { cause: error });
}
