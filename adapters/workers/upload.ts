import { withTimeout } from "../../protocol/timers.ts";

/** How much of a refused request's body is drained, and for how long, before we respond anyway. */
const MAX_BYTES = 64 * 2 ** 20;
const MAX_MS = 5000;

/**
 * Returns a response once the rest of its request has been read and dropped. The runtime resets a connection whose
 * request is left unread, and a client that is still sending would see that in place of a 401 or a 413.
 */
export async function afterUpload({ body, bodyUsed }: Request, response: Response): Promise<Response> {
  if (!body || body.locked || (response.ok && bodyUsed)) return response;
  const reader = body.getReader();
  const drop = async () => {
    for (let size = 0; size < MAX_BYTES; ) {
      const { done, value } = await reader.read();
      if (done) return;
      size += value.length;
    }
  };
  await withTimeout(drop(), MAX_MS, () => {}).catch(() => {});
  reader.cancel().catch(() => {});
  return response;
}
