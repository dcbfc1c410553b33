/** A stream outlives the login that opened it, so it is ended when a reload revokes its caller. */

import type { Caller } from "../../auth/callers/caller.ts";
import { openStreamOf } from "./event-stream.ts";
import type { RequestContext, RequestServices } from "./request-context.ts";

function onRevoked(services: RequestServices, caller: Caller, listener: () => void): () => void {
  return services.directory.onChange(() => {
    if (!services.settings().callers.renew(caller)) listener();
  });
}

/** For a response made by `eventStream`. */
export function cutOnRevocation({ services, caller }: RequestContext, response: Response): void {
  const stream = openStreamOf(response);
  if (stream && caller) stream.onEnd = onRevoked(services, caller, stream.cut);
}

/** For a response that a library made. It needs a second Web stream, which is much of an open stream's memory. */
export function untilRevoked({ c, services, caller }: RequestContext, response: Response): Response {
  if (!caller || response.headers.get("content-type") !== "text/event-stream" || !response.body) return response;
  const reader = response.body.getReader();
  let hasLeft = false;
  const stop = onRevoked(services, caller, () => void leave());
  // A client may disconnect before the response is first read, and then the response is never canceled.
  if (c.req.raw.signal.aborted) stop();
  else c.req.raw.signal.addEventListener("abort", stop, { once: true });
  const leave = () => {
    stop();
    return reader.cancel().catch(() => {});
  };
  const source = {
    async pull(controller: ReadableStreamDefaultController<Uint8Array>) {
      const { done, value } = await reader.read().catch((error: unknown) => {
        stop();
        throw error;
      });
      if (hasLeft) return;
      if (!done) return controller.enqueue(value);
      stop();
      controller.close();
    },
    cancel() {
      hasLeft = true;
      return leave();
    },
  };
  return new Response(new ReadableStream(source, { highWaterMark: 0 }), response);
}
