/** Spans as OTLP's messages, in the form that its JSON has: ids in hex, enums as numbers, and 64-bit numbers as text. */
import { jsonTextOf } from "../../../protocol/encoding.ts";
import { valueAt } from "../../../protocol/json.ts";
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

export type ExportRequest = ReturnType<typeof exportRequest>;

/** One of OTLP/HTTP's two encodings. */
export interface Encoding {
  mediaType: string;
  write(request: ExportRequest): string | Uint8Array;
  /** Reads an `ExportTraceServiceResponse`, and throws if it is none. */
  read(reply: Uint8Array): PartialSuccess;
}

export const JSON_ENCODING: Encoding = { mediaType: "application/json", write: JSON.stringify, read: partialSuccessIn };

export function exportRequest(resource: Attributes, spans: readonly Span[]) {
  const scopeSpans = [{ scope: { name: PRODUCT.name, version: PRODUCT.version }, spans: spans.map(encode) }];
  return { resourceSpans: [{ resource: { attributes: keyValues(resource) }, scopeSpans }] };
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

/** What a collector says of a request that it has accepted. With no span rejected, a message is a warning. */
export interface PartialSuccess {
  rejected: number;
  message: string;
}

/** Some collectors keep the proto's own names. */
function partialSuccessIn(body: Uint8Array): PartialSuccess {
  const reply: unknown = JSON.parse(jsonTextOf(body));
  const field = (name: string, protoName: string) =>
    valueAt(reply, ["partialSuccess", name]) ?? valueAt(reply, ["partial_success", protoName]);
  const message = field("errorMessage", "error_message");
  return {
    rejected: Math.max(0, Math.trunc(Number(field("rejectedSpans", "rejected_spans"))) || 0),
    message: typeof message === "string" ? message : "",
  };
}
