/** The spans that we make, named by OpenTelemetry's conventions for GenAI and MCP. They hold names, ids and codes. */

import type { TaskState } from "../../../protocol/a2a/model.ts";
import type { ModelReply } from "../../agents/models/provider.ts";
import { type AgentConfig, traitsOf, urlOf } from "../../config/agents.ts";
import type { Endpoint } from "../../config/sections/model-endpoint.ts";
import { type SpanContext, spanUnder } from "../../io/trace-context.ts";
import { type HandoffState, type TaskRecord, targetOf } from "../../tasks/task.ts";
import { handoffSpan } from "../../tasks/trace.ts";
import type { Attributes, Span } from "./otlp.ts";

/** Callers choose context ids, which may be of any length. */
const MAX_ID_LENGTH = 128;

/** How a task or a handoff ended. */
export interface SpanEnd {
  state: TaskState;
  code: string | undefined;
  at: number;
}

/** One attempt at a model. */
export interface ModelCall {
  endpoint: Endpoint;
  operation: "chat" | "embeddings";
  start: number;
  end: number;
  usage?: ModelReply["usage"];
  code?: string;
}

/** `TASK_STATE_INPUT_REQUIRED` as `input_required`. */
export function stateLabel(state: TaskState): string {
  return state.slice("TASK_STATE_".length).toLowerCase();
}

export function spanOfTask(task: TaskRecord, context: SpanContext, { state, code, at }: SpanEnd): Span {
  const { route, turns } = task;
  return {
    context,
    parent: turns[0]?.trace,
    name: `task ${route.agent}`,
    kind: route.by === "step" ? "internal" : "server",
    start: task.createdAt,
    end: at,
    error: code,
    attributes: {
      "gen_ai.conversation.id": task.contextId.slice(0, MAX_ID_LENGTH),
      "waybill.task.id": task.id,
      "waybill.task.state": stateLabel(state),
      "waybill.task.turns": turns.length,
      "waybill.caller": task.delegator ?? task.owner,
      "waybill.agent": route.agent,
      "waybill.skill": route.skill,
      "waybill.routed_by": route.by,
    },
  };
}

/** `task` is as it was while the handoff was open. */
export function spanOfHandoff(
  task: TaskRecord,
  parent: SpanContext,
  { handoff, config, state, code, at }: SpanEnd & { handoff: HandoffState; config: AgentConfig | undefined },
): Span {
  const { agent, number, startedAt = at } = handoff;
  const { skill } = targetOf(task);
  const url = config && urlOf(config);
  const { speaksMcp: isTool, isPulled } = traitsOf(config);
  const operation: Attributes = isTool
    ? { "gen_ai.operation.name": "execute_tool", "mcp.method.name": "tools/call", "gen_ai.tool.name": skill }
    : { "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": agent };
  return {
    context: handoffSpan(parent, number),
    parent,
    // A caller's answer may arrive in a different trace than its task did.
    link: task.turns.length > 1 ? task.turns.at(-1)?.trace : undefined,
    name: isTool ? ["tools/call", skill ?? []].flat().join(" ") : `invoke_agent ${agent}`,
    kind: isPulled ? "producer" : url || isTool ? "client" : "internal",
    start: startedAt,
    end: at,
    error: code,
    attributes: {
      ...operation,
      ...(url && serverAt(url)),
      "waybill.task.id": task.id,
      "waybill.handoff.number": number,
      "waybill.handoff.state": stateLabel(state),
      "waybill.agent": agent,
      "waybill.skill": skill,
    },
  };
}

export function spanOfModelCall(parent: SpanContext, call: ModelCall): Span {
  const { endpoint, operation, start, end, usage, code } = call;
  return {
    context: spanUnder(parent),
    parent,
    name: `${operation} ${endpoint.name}`,
    kind: "client",
    start,
    end,
    error: code,
    attributes: {
      "gen_ai.operation.name": operation,
      // The conventions name the API that is spoken, whoever serves it.
      "gen_ai.provider.name": "openai",
      "gen_ai.request.model": endpoint.name,
      "gen_ai.usage.input_tokens": usage?.input,
      "gen_ai.usage.output_tokens": usage?.output,
      ...serverAt(endpoint.url),
    },
  };
}

function serverAt(url: string): Attributes {
  const { hostname, port, protocol } = new URL(url);
  return { "server.address": hostname, "server.port": Number(port) || (protocol === "https:" ? 443 : 80) };
}
