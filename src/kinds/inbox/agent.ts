import { decodeJwt } from "jose";
import { readTool, skillFromTool } from "../../../cards/from-tools.ts";
import type { Skill } from "../../../cards/profile.ts";
import { isSettled, STATE } from "../../../protocol/a2a/model.ts";
import { hasCode, WaybillError } from "../../../protocol/errors.ts";
import { type Claim, claimSchema } from "../../../protocol/inbox/wire.ts";
import type { Agent, Call } from "../../agents/agent.ts";
import type { Report } from "../../boundary/report.ts";
import type { InboxSetting } from "../../config/kinds/inbox.ts";
import { handedOn } from "../../dispatch/handover/request.ts";
import { Channel } from "../../io/channel.ts";
import type { Vault } from "../../io/vault.ts";
import type { Settings } from "../../settings.ts";
import type { Engine } from "../../tasks/engine/engine.ts";
import { handoversOf, type TaskRecord } from "../../tasks/task.ts";
import { InboxFeed } from "./feed.ts";
import { RestingTasks } from "./resting.ts";
import type { InboxStore } from "./store.ts";
import type { MessageTransport } from "./transport.ts";

/** A task that no worker has reported on for this long leaves memory, until its item changes. */
const REST_AFTER_MS = 1000;

export interface InboxAgentOptions {
  name: string;
  inbox: InboxSetting;
  settings(): Settings;
  store: InboxStore;
  transport: MessageTransport;
  vault: Vault;
  engine: Pick<Engine, "change">;
}

/** An inbox as an agent. Each turn is an item, and the item's id is enough to resume the work. */
export function inboxAgent({ name, inbox, settings, store, transport, vault, engine }: InboxAgentOptions): Agent {
  const feed = new InboxFeed(store);

  const resting = new RestingTasks(feed, engine);

  /** `after` is the number of the last report that the task has had, if that is known. */
  async function* follow(id: string, after: number | undefined, { task = "", signal }: Call): AsyncGenerator<Report> {
    const { retention } = settings().config.limits;
    const changes = new Channel<void>(signal);
    const stop = feed.follow(id, () => changes.backlog === 0 && changes.push());
    // After a restart it rests at once, or the whole backlog would be in memory together.
    let mayRest = after === undefined;
    const timer = setTimeout(() => {
      mayRest = true;
      changes.push();
    }, REST_AFTER_MS);
    let isFirst = true;
    try {
      await transport.publish(id);
      changes.push();
      for await (const _ of changes) {
        for (let hasMore = true; hasMore; ) {
          const { reports, ending } = await store.read(id, after);
          for (const { number, report: locked } of reports) {
            const report = await vault.unlock(locked);
            const state = report.status?.state ?? STATE.working;
            // A worker that asks for a sign-in has given up its lease, so polling would find nothing new.
            const pollInterval = state === STATE.authRequired ? retention : undefined;
            yield isFirst || pollInterval ? { ...report, remote: { taskId: id, pollInterval } } : report;
            if (isSettled(state)) return;
            [after, isFirst] = [number, false];
          }
          if (ending) {
            // Clear the remote id, or the gateway would keep trying to resume this work.
            yield { remote: {} };
            throw lost(name, ending === "expired");
          }
          after ??= 0;
          hasMore = reports.length > 0;
        }
        if (mayRest && after === 0 && changes.backlog === 0) {
          resting.add(id, task);
          return yield { remote: { taskId: id, pollInterval: retention } };
        }
      }
    } catch (error) {
      if (!hasCode(error, "STORE_UNAVAILABLE")) throw error;
      // Nothing follows the item now, so the task must be polled.
      if (isFirst) yield { remote: { taskId: id } };
      // The item outlasts an outage of its store, as an agent's work outlasts a broken connection.
      throw new WaybillError("AGENT_UNREACHABLE", error.message);
    } finally {
      clearTimeout(timer);
      stop();
    }
  }

  return {
    describe: async () => ({ name, skills: inbox.skills.map(skillOf) }),
    derivedHealth: transport.health,

    async reserve({ handle, parts, hasSecrets, skill, remote, metadata }, task) {
      const { agents, limits } = settings().config;
      const { jti: id = "", exp = 0 } = decodeJwt(handle);
      const isAnswer = remote?.taskId !== undefined;
      const payload = {
        handle,
        trace: claimSchema.shape.trace.safeParse(metadata).data,
        parts: hasSecrets ? parts : undefined,
        history: isAnswer ? historyOf(task) : undefined,
      };
      const item = {
        id,
        task: task.id,
        owner: task.owner,
        skill: inbox.skills.length > 0 ? skill?.id : undefined,
        rank: Math.round(task.createdAt - task.priority * limits.aging),
        headStart: Math.round(task.priority * limits.aging),
        deliveries: agents.get(name)?.repeatable === false ? 1 : inbox.deliveries,
        deadline: exp * 1000,
        payload: await vault.lock<Pick<Claim, keyof typeof payload>>(payload),
      };
      // An answer is not new work, so capacity doesn't apply to it.
      if (await store.reserve(item, isAnswer ? Number.MAX_SAFE_INTEGER : inbox.capacity)) return { taskId: id };
      const message = `${name} has ${inbox.capacity} tasks already (its inbox.capacity). Try again shortly.`;
      throw new WaybillError("QUEUE_FULL", message, { retryAfter: 1 });
    },

    send: ({ handle }, call) => follow(decodeJwt(handle).jti ?? "", 0, call),
    resume: ({ taskId = "" }, call) => follow(taskId, resting.hasWoken(taskId) ? 0 : undefined, call),
    cancel: ({ taskId = "" }) => store.withdraw(taskId),
    async close() {
      feed.close();
      await transport.close?.();
    },
  };
}

function skillOf({ id, description = id, tags, examples, inputSchema }: InboxSetting["skills"][number]): Skill {
  const asTool = inputSchema && skillFromTool(readTool({ name: id, description, inputSchema }).tool);
  return { ...asTool, id, name: id, description, tags, examples };
}

/** The results that a handover brought are part of the request that a worker asked about. */
function historyOf(task: TaskRecord): Claim["history"] {
  const handedAt = handoversOf(task).at(-1)?.turns;
  return task.turns.slice(0, -1).flatMap(({ content, reply }, index) => [
    { role: "ROLE_USER", parts: (index + 1 === handedAt ? handedOn(task, content) : content).parts },
    { role: "ROLE_AGENT", parts: reply?.parts ?? [] },
  ]);
}

function lost(name: string, hasExpired: boolean): WaybillError {
  const what = hasExpired
    ? `The last lease that ${name} may give ran out (its inbox.lease, inbox.deliveries and repeatable).`
    : `${name} no longer has the task.`;
  return new WaybillError("OUTCOME_UNKNOWN", `${what} The work may or may not have been done.`);
}
