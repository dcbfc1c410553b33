import { newId } from "../../protocol/encoding.ts";

/** The record of a task that has just been opened. */
export function newTask(fields = {}) {
  const id = newId();
  return {
    id,
    owner: "owner",
    contextId: "context",
    continues: false,
    root: id,
    issuer: "http://gateway.test",
    route: { agent: "agent", by: "address" },
    chain: { path: [], parents: [], hops: 16 },
    priority: 0,
    createdAt: 0,
    sequence: 0,
    phase: "queued",
    clock: { deadline: 60_000, limit: 60_000, reconnect: 60_000, heardAt: 0, patience: 600_000 },
    turns: [{ messageId: "first", content: { parts: [{ text: "go" }] }, findings: [] }],
    status: { state: "TASK_STATE_SUBMITTED", timestamp: new Date(0).toISOString() },
    artifacts: [],
    room: 1000,
    findings: [],
    ...fields,
  };
}
