// A caller that trusts what the gateway acknowledges, and repeats a request whose reply was lost.
import { setTimeout as sleep } from "node:timers/promises";

const PAUSE_MS = 100;

export const hasEnded = (task) => /COMPLETED|FAILED|REJECTED|CANCELED/.test(task?.status.state);

export class Caller {
  #url;
  #signal;
  /** How many sends were repeated because they got no reply. */
  resent = 0;

  constructor(url, signal) {
    this.#url = url;
    this.#signal = signal;
  }

  /** The JSON-RPC reply to a job's message. */
  send({ job, messageId, pool, blocks, ms, victim }) {
    const parts = [{ text: JSON.stringify({ job, ms, holds: victim !== undefined }) }];
    const params = { message: { messageId, role: "ROLE_USER", parts }, configuration: { returnImmediately: !blocks } };
    return this.#call(`/agents/${pool}/a2a`, "SendMessage", params, () => this.resent++);
  }

  /** A task once it has ended, or as it stands at the deadline. Nothing, if the gateway has lost it. */
  async outcome(id, deadline = 0) {
    for (;;) {
      const { result } = await this.#call("/a2a", "GetTask", { id });
      if (!result || hasEnded(result) || Date.now() > deadline) return result;
      await sleep(PAUSE_MS);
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
      const text = await fetch(this.#url + path, init)
        .then((response) => response.text())
        .catch(() => undefined);
      if (text !== undefined) return JSON.parse(text);
      if (tries === 0) onLoss?.();
      await sleep(PAUSE_MS);
    }
  }
}
