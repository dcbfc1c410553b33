/** Spans in OTLP's JSON encoding: ids in hex, enums as numbers, and 64-bit numbers as text. */
import { PRODUCT } from "../../../protocol/product.ts";
import type { SpanContext } from "../../io/trace-context.ts";

const KIND = { internal: 1, server: 2, client: 3, producer: 4 };
const STATUS_ERROR = 2;

/** Numbers are exported as integers. */
export type Attributes = Record<string, string | number | undefined>;

/** A finished span. Times are in milliseconds. */
export interface Span {
  context: SpanContext;
  parent: SpanContext | undefined;
  link?: SpanContext;
  name: string;
  kind: keyof typeof KIND;
  start: number;
  end: number;
  attributes: Attributes;
  /** The error code. The message is left out, since it might quote a payload. */
  error?: string;
}

export function exportRequest(resource: Attributes, spans: readonly Span[]): string {
  const scopeSpans = [{ scope: { name: PRODUCT.name, version: PRODUCT.version }, spans: spans.map(encode) }];
  return JSON.stringify({ resourceSpans: [{ resource: { attributes: keyValues(resource) }, scopeSpans }] });
}

function encode({ context, parent, link, name, kind, start, end, attributes, error }: Span) {
  return {
    ...reference(context),
    parentSpanId: parent?.spanId,
    name,
    kind: KIND[kind],
    startTimeUnixNano: `${start}000000`,
    endTimeUnixNano: `${Math.max(start, end)}000000`,
    attributes: keyValues({ ...attributes, "error.type": error }),
    links: link && [reference(link)],
    status: error === undefined ? undefined : { code: STATUS_ERROR },
  };
}

function reference({ traceId, spanId, flags, state }: SpanContext) {
  return { traceId, spanId, flags, traceState: state };
}

function keyValues(attributes: Attributes) {
  return Object.entries(attributes).flatMap(([key, value]) => {
    if (value === undefined) return [];
    return { key, value: typeof value === "string" ? { stringValue: value } : { intValue: String(Math.round(value)) } };
  });
}
