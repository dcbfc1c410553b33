/** A flood of tasks that never end, against a `limits.inFlight` of a tenth as many; then they are canceled. */
import { load } from "../calls/load.js";
import { count, JSON_HEADERS, ours, row, rpcBody, sendBody, withRunning } from "./rig.js";

const CALLS = 5000;
const AT_ONCE = 32;

function flood(calls, dist) {
  const inFlight = Math.ceil(calls / 10);
  const settings = (backend) => ({ agents: { talker: { a2a: `${backend}/talker` } }, limits: { inFlight } });
  return withRunning([ours(settings, dist)], async ([{ server, client }]) => {
    async function post(body) {
      const reply = await fetch(`${server.origin}/agents/talker/a2a`, { method: "POST", headers: JSON_HEADERS, body });
      return { isRefused: reply.status === 503 && reply.headers.has("retry-after"), ...(await reply.json()) };
    }
    const replies = [];
    let left = calls;
    async function caller() {
      while (left-- > 0) replies.push(await post(sendBody("SendMessage", "0", { returnImmediately: true })));
    }
    await Promise.all(Array.from({ length: AT_ONCE }, caller));
    const taken = replies.filter(({ result }) => result);
    const refused = replies.filter(({ isRefused }) => isRefused);
    for (const { result } of taken) await post(rpcBody("CancelTask", { id: result.task.id }));
    // It throws unless every call is served.
    await load(client, { calls: 100, concurrency: Math.min(inFlight, AT_ONCE) });
    return Math.abs(taken.length - inFlight) + (calls - taken.length - refused.length);
  });
}

export async function measure({ scale = 1, dist }) {
  const calls = Math.ceil(CALLS * scale);
  const wrong = [await flood(Math.ceil(calls / 10), dist), await flood(calls, dist)];
  const what = `${count(calls)} tasks, ten times limits.inFlight: not taken or refused with Retry-After as it says`;
  return [row(what, wrong, { most: 0, unit: "tasks" })];
}
