import type * as z from "zod";
import { profileFromCard } from "../../cards/from-card.ts";
import { reasonOf } from "../../protocol/a2a/errors.ts";
import { STATE } from "../../protocol/a2a/model.ts";
import { sendReply, taskReply } from "../../protocol/a2a/replies.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { check, isObject, type JsonObject } from "../../protocol/json.ts";
import { readError } from "../../protocol/jsonrpc.ts";
import { KEY } from "../../protocol/metadata.ts";
import type { Agent, AgentSetup, Report } from "../../src/handoff/agent.ts";
import { type Discovery, discover } from "./discovery.ts";

/** An agent that speaks A2A. */
export function a2aAgent(address: URL, setup: AgentSetup): Agent {
  const { name, link } = setup;
  let discovery: Discovery | undefined;

  async function call<T>(method: string, params: JsonObject, schema: z.ZodType<T>, signal: AbortSignal): Promise<T> {
    discovery ??= await discover(setup, address, signal);
    const response = await link.request({
      url: discovery.endpoint,
      method: "POST",
      headers: { "content-type": "application/json", accept: "application/json", "a2a-version": "1.0" },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { tenant: discovery.tenant, ...params } }),
      signal,
    });
    const reply = await link.json(response).catch((error: unknown) => {
      throw response.status === 200 ? error : link.statusError(response);
    });
    if (isObject(reply) && reply.error && ![401, 403].includes(response.status)) {
      const error = readError(reply.error);
      throw new WaybillError("AGENT_ERROR", `${name} answered with an error: ${error.message}`, {
        reason: reasonOf(error),
      });
    }
    if (response.status !== 200) throw link.statusError(response);
    return check(schema, isObject(reply) ? reply.result : undefined, "INVALID_AGENT_RESPONSE", `reply of ${name}`);
  }

  return {
    async describe(signal) {
      discovery = await discover(setup, address, signal);
      const profile = profileFromCard(discovery.card, address.href);
      return { ...profile, warnings: [...discovery.warnings, ...(profile.warnings ?? [])] };
    },

    async *send({ messageId, parts, metadata, extensions, acceptedOutputModes, skill, remote }, { signal }) {
      const named = discovery?.card.skills.length === 0 ? undefined : skill?.id;
      const message = {
        messageId,
        taskId: remote?.taskId,
        contextId: remote?.contextId,
        role: "ROLE_USER",
        parts,
        metadata: { ...metadata, [KEY.skill]: named },
        extensions,
      };
      const reply = await call(
        "SendMessage",
        { message, configuration: { acceptedOutputModes, historyLength: 0 } },
        sendReply,
        signal,
      );
      if ("task" in reply) return yield reportOf(reply.task);
      const { contextId, ...said } = reply.message;
      yield {
        remote: { contextId: contextId || undefined },
        status: { state: STATE.completed, ...said },
        direct: true,
      };
    },

    async *resume({ taskId }, { signal }) {
      yield reportOf(await call("GetTask", { id: taskId, historyLength: 0 }, taskReply, signal));
    },

    async cancel({ taskId }, { signal }) {
      await call("CancelTask", { id: taskId }, taskReply, signal);
    },
  };
}

function reportOf({ id, contextId, status, artifacts, metadata }: z.infer<typeof taskReply>): Report {
  return {
    remote: { taskId: id, contextId: contextId || undefined },
    artifacts: artifacts?.map((artifact) => ({ artifact })),
    status: { state: status.state, parts: status.message?.parts, metadata: status.message?.metadata },
    metadata,
  };
}
