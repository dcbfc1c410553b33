/** Where a task and its handoffs stand in their trace. All of it follows from the record, so it outlives a restart. */

import { type SpanContext, type TraceFields, writeContext } from "../io/trace-context.ts";
import type { TaskRecord } from "./task.ts";

/** The span of a task's handoff. Its id is derived from the task's span, so it needs no storing. */
export function handoffSpan(span: SpanContext, number: number): SpanContext {
  const low = (Number.parseInt(span.spanId.slice(8), 16) + number) >>> 0;
  return { ...span, spanId: span.spanId.slice(0, 8) + low.toString(16).padStart(8, "0") };
}

/** The parent span for work that is done for a task now: its handoff's, or the caller's if we export no spans. */
export function parentFor({ span, turns, handoff, phase }: TaskRecord): SpanContext | undefined {
  if (!span) return turns.findLast(({ trace }) => trace)?.trace;
  return handoffSpan(span, (handoff?.number ?? 0) + (phase === "queued" ? 1 : 0));
}

export function traceFieldsFor(task: TaskRecord): TraceFields | undefined {
  const parent = parentFor(task);
  return parent && writeContext(parent);
}

/** The parent span of a new task. A child task stays in its parent's trace, whatever its sender says. */
export function parentOf(sent: SpanContext | undefined, above: TaskRecord | undefined): SpanContext | undefined {
  const inherited = above && parentFor(above);
  return inherited && inherited.traceId !== sent?.traceId ? inherited : sent;
}

export function traceIdOf({ span, turns }: TaskRecord): string | undefined {
  return (span ?? turns[0]?.trace)?.traceId;
}
