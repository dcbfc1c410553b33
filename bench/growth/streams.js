/** The memory of open streams, and of a reader that takes nothing. */
import { once } from "node:events";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { load } from "../calls/load.js";
import { count, JSON_HEADERS, ours, row, rpcBody, sendBody, withRunning } from "./rig.js";

const STREAMS = 5000;
const UNREAD_MEGABYTES = 200;
const AT_ONCE = 20;
const PATH = "/agents/talker/a2a";

const gateway = (dist) =>
  ours((backend) => ({ agents: { talker: { a2a: `${backend}/talker` } }, limits: { inFlight: 1e6 } }), dist);

/** A stream on a connection of its own, paused after its first event. */
async function open(origin, body) {
  const sent = request(origin + PATH, { method: "POST", headers: JSON_HEADERS, agent: false }).end(body);
  const [response] = await once(sent, "response");
  await once(
    response.on("error", () => {}),
    "readable",
  );
  const first = String(response.read());
  if (!first.startsWith("data:")) throw new Error(`No stream: ${first}`);
  return { response, taskId: JSON.parse(first.slice("data:".length, first.indexOf("\n"))).result.task.id };
}

/** Resident kB for each stream, at a tenth of `size` and at all. They follow one task, or each its own at an agent. */
export function kilobytesEach(size, { dist, isShared }) {
  return withRunning([gateway(dist)], async ([{ server, client }]) => {
    // The heap first grows to its working size, which is no stream's doing.
    await load(client, { calls: 1000, concurrency: 32 });
    const start = () => sendBody("SendStreamingMessage", "0");
    const { taskId } = await open(server.origin, start());
    const next = isShared ? () => rpcBody("SubscribeToTask", { id: taskId }) : start;
    const before = await server.usage();
    const streams = [];
    async function upTo(total) {
      let left = total - streams.length;
      const opener = async () => {
        while (left-- > 0) streams.push(await open(server.origin, next()));
      };
      await Promise.all(Array.from({ length: AT_ONCE }, opener));
      const after = await server.usage();
      if (streams.some(({ response }) => response.complete || response.destroyed))
        throw new Error("A stream has ended.");
      return (after.residentBytes - before.residentBytes) / total / 1000;
    }
    return [await upTo(Math.ceil(size / 10)), await upTo(size)];
  });
}

/** The peak in MB while an agent sends `megabytes` to a reader that has stopped. */
function peakBehindSlowReader(megabytes, dist) {
  return withRunning([gateway(dist)], async ([{ server }], backend) => {
    const { response } = await open(server.origin, sendBody("SendStreamingMessage", String(megabytes)));
    do await sleep(500);
    while (await fetch(`${backend.origin}/talking`).then((reply) => reply.json()));
    const { peakBytes } = await server.usage();
    response.destroy();
    return peakBytes / 1e6;
  });
}

export async function measure({ scale = 1, dist }) {
  const [size, megabytes] = [STREAMS, UNREAD_MEGABYTES].map((whole) => Math.ceil(whole * scale));
  const each = (isShared) => kilobytesEach(size, { dist, isShared });
  const peaks = async () => [
    await peakBehindSlowReader(Math.ceil(megabytes / 10), dist),
    await peakBehindSlowReader(megabytes, dist),
  ];
  return [
    row(`${count(size)} open streams on one task: memory of each`, await each(true), { most: 50, unit: "kB" }),
    // A relayed stream is two: the caller's, and ours to the agent.
    row(`${count(size)} tasks, each with a stream in and one out: memory of each`, await each(false), {
      most: 100,
      unit: "kB",
    }),
    row(`${count(megabytes)} MB sent to a reader that has stopped: peak memory`, await peaks(), {
      most: 300,
      unit: "MB",
    }),
  ];
}
