/** W3C Trace Context, as it comes in and goes out. */
import { type JsonObject, pick } from "../../protocol/json.ts";

const TRACEPARENT = /^(?!ff)([\da-f]{2})-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(-.*)?$/;
const MEMBER = /^[a-z\d][\w*/@-]{0,255}=[ -+\--<>-~]{1,256}$/;
/** What every vendor must be able to pass on (§3.3.1). */
const STATE = { maxMembers: 32, longest: 512 };
const SAMPLED = 1;
/** The keys that MCP reserves for it. A2A's metadata has them by custom. */
const KEYS = ["traceparent", "tracestate", "baggage"];

/** One span, as others refer to it. */
export interface SpanContext {
  traceId: string;
  spanId: string;
  flags: number;
  state?: string;
}

/** The same as HTTP headers, or as keys of metadata. */
export type TraceFields = { traceparent: string; tracestate?: string };

/** Returns undefined for a `traceparent` that is missing or malformed, which §3.2 says is no error. */
export function readContext(fields: { traceparent?: unknown; tracestate?: unknown } = {}): SpanContext | undefined {
  const { traceparent, tracestate } = fields;
  if (typeof traceparent !== "string") return undefined;
  const [, version, traceId, spanId, flags, more] = TRACEPARENT.exec(traceparent.trim()) ?? [];
  if (!traceId || !spanId || !flags || (version === "00" && more !== undefined)) return undefined;
  const state = typeof tracestate === "string" ? readState(tracestate) : undefined;
  return { traceId, spanId, flags: Number.parseInt(flags, 16), state };
}

function readState(text: string): string | undefined {
  const members = text.split(",", STATE.maxMembers).flatMap((member) => member.trim() || []);
  if (!members.every((member) => MEMBER.test(member))) return undefined;
  while (members.join().length > STATE.longest) members.pop();
  return members.join() || undefined;
}

export function writeContext({ traceId, spanId, flags, state }: SpanContext): TraceFields {
  const traceparent = `00-${traceId}-${spanId}-${flags.toString(16).padStart(2, "0")}`;
  return state === undefined ? { traceparent } : { traceparent, tracestate: state };
}

export function withoutContext(metadata: JsonObject | undefined): JsonObject | undefined {
  if (!metadata || KEYS.every((key) => metadata[key] === undefined)) return metadata;
  return pick(metadata, (key) => !KEYS.includes(key));
}

export function isSampled({ flags }: SpanContext): boolean {
  return (flags & SAMPLED) !== 0;
}

/** A new span, which is sampled if its parent is. Without a parent it begins a trace, sampled at the rate `sample`. */
export function spanUnder(parent: SpanContext | undefined, sample = 1): SpanContext {
  if (parent) return { ...parent, spanId: randomDigits() };
  return {
    traceId: randomDigits() + randomDigits(),
    spanId: randomDigits(),
    flags: Math.random() < sample ? SAMPLED : 0,
  };
}

/** Sixteen of a UUID's random digits. They come from a pool, where `getRandomValues` would ask the system each time. */
function randomDigits(): string {
  const id = crypto.randomUUID();
  return id.slice(0, 8) + id.slice(-8);
}
