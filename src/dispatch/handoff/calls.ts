import type { Call } from "../../agents/agent.ts";
import type { Remote } from "../../boundary/report.ts";
import type { Vault } from "../../io/vault.ts";
import type { StoredRemote, TaskRecord } from "../../tasks/task.ts";
import { traceFieldsFor } from "../../tasks/trace.ts";

export async function callFor(task: TaskRecord, signal: AbortSignal, vault: Vault): Promise<Call> {
  const token = task.token && (await vault.unlock(task.token));
  return { task: task.id, caller: task.owner, token, trace: traceFieldsFor(task), signal };
}

export async function unlockRemote({ state, ...remote }: StoredRemote, vault: Vault): Promise<Remote> {
  return state ? { ...remote, state: await vault.unlock(state) } : remote;
}
