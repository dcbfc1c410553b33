// A caller that trusts what the gateway acknowledges, and repeats a request whose reply was lost.
import { setTimeout as sleep } from "node:timers/promises";
import { request } from "undici";
import { backoff } from "../../dist/protocol/timers.js";

const PAUSE_MS = 100;
const LOOK_MS = { least: PAUSE_MS, most: 1000 };

export const hasEnded = (task) => /COMPLETED|FAILED|REJECTED|CANCELED/.test(task?.status.state);
export const isAsking = (task) => task?.status.state === "TASK_STATE_INPUT_REQUIRED";

export class Caller {
  #url;
  #signal;
  #patienceMs;
  /** How many sends were repeated because they got no reply, or the store was away. */
  resent = 0;

  /** A request that is not answered within `patienceMs` is given up and repeated. */
  constructor(url, { signal, patienceMs }) {
    this.#url = url;
    this.#signal = signal;
    this.#patienceMs = patienceMs;
  }

  /** The JSON-RPC reply to a job's message, which with a `taskId` is an answer. */
  send({ job, messageId, taskId, pool, blocks, ms, asks, victim }) {
    const parts = [{ text: JSON.stringify({ job, ms, asks, holds: victim !== undefined }) }];
    const params = {
      message: { messageId, taskId, role: "ROLE_USER", parts },
      configuration: { returnImmediately: !blocks },
    };
    return this.#call(`/agents/${pool}/a2a`, "SendMessage", params, () => this.resent++);
  }

  cancel(id) {
    return this.#call("/a2a", "CancelTask", { id });
  }

  /** A task once it `isThere`, or as it stands at the deadline. Nothing, if the gateway has lost it. */
  async outcome(id, deadline = 0, isThere = hasEnded) {
    for (let looks = 0; ; looks++) {
      const { result } = await this.#call("/a2a", "GetTask", { id });
      if (!result || isThere(result) || Date.now() > deadline) return result;
      await sleep(backoff(looks, LOOK_MS));
    }
  }

  async trail(id) {
    return (await this.#request(`/trails/${id}`)).handoffs ?? [];
  }

  async countTasks() {
    return (await this.#call("/a2a", "ListTasks", { pageSize: 1 })).result.totalSize;
  }

  #call(path, method, params, onLoss) {
    const headers = { "content-type": "application/json", "a2a-version": "1.0" };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    return this.#request(path, { method: "POST", headers, body }, onLoss);
  }

  /** The run's end kills the gateway, and so ends any request that waits. */
  async #request(path, init, onLoss) {
    for (let tries = 0; ; tries++) {
      this.#signal.throwIfAborted();
      const signal = this.#patienceMs && AbortSignal.timeout(this.#patienceMs);
      const text = await request(this.#url + path, { ...init, signal })
        .then(({ body }) => body.text())
        .catch(() => undefined);
      const reply = text === undefined ? undefined : JSON.parse(text);
      if (reply && !JSON.stringify(reply.error)?.includes("STORE_UNAVAILABLE")) return reply;
      if (tries === 0) onLoss?.();
      await sleep(PAUSE_MS);
    }
  }
}
