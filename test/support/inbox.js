import { expect } from "vitest";
import { bearer, message, rpc } from "./clients.js";
import { eventually, stateOf } from "./tool-tasks.js";

/** A worker on plain HTTP. Each step gives the status and the body. */
export function plainWorker(url, agent, key) {
  const post = async (path, body, signal) => {
    const headers = { ...bearer(key), connection: "close", ...(body && { "content-type": "application/json" }) };
    const init = { method: "POST", headers, body: body && JSON.stringify(body), signal };
    const response = await fetch(`${url}/inbox/${agent}/${path}`, init);
    return { status: response.status, ...(response.status !== 204 && (await response.json())) };
  };
  return {
    post,
    claim: (body) => post("claim?wait=20s", body),
    look: (body) => post("claim", body),
    report: ({ lease }, state, text) =>
      post(`leases/${lease}`, { state: `TASK_STATE_${state.toUpperCase()}`, parts: text && [{ text }] }),
  };
}

/** A caller that waits for nothing, on connections that a restart can't spoil. */
export function inboxCaller(url, agent, key) {
  const request = async (method, params) => {
    const headers = { "a2a-version": "1.0", connection: "close", ...bearer(key) };
    const { result, error } = await rpc(`${url}/agents/${agent}/a2a`, method, params, headers);
    expect(error).toBeUndefined();
    return result.task ?? result;
  };
  const get = ({ id }) => request("GetTask", { id });
  return {
    get,
    start: (content, fields) =>
      request("SendMessage", { message: message(content, fields), configuration: { returnImmediately: true } }),
    cancel: ({ id }) => request("CancelTask", { id }),
    reaches: (task, state) =>
      eventually(async () => {
        const now = await get(task);
        expect(stateOf(now)).toBe(state);
        return now;
      }),
  };
}
