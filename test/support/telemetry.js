import { vi } from "vitest";
import { bearer } from "./clients.js";
import { standIn } from "./http.js";

const digits = (length) => crypto.randomUUID().replaceAll("-", "").slice(-length);

/** A caller's span, in a trace of its own. */
export function callerSpan(flags = "01") {
  const [traceId, spanId] = [digits(32), digits(16)];
  return { traceId, spanId, traceparent: `00-${traceId}-${spanId}-${flags}` };
}

export const traceparentOf = ({ traceId, spanId }) => `00-${traceId}-${spanId}-01`;

const plain = (attributes) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, value.stringValue ?? Number(value.intValue)]));

/** A stand-in for an OTLP/HTTP collector. `answer` is that of `standIn`. */
export async function collectorStandIn(answer = () => ({})) {
  const server = await standIn(answer);
  const spans = () =>
    server.requests
      .flatMap(({ body }) => body.resourceSpans)
      .flatMap(({ resource, scopeSpans: [scope] }) =>
        scope.spans.map((span) => ({
          ...span,
          attributes: plain(span.attributes),
          resource: plain(resource.attributes),
        })),
      );
  return {
    ...server,
    spans,
    /** The spans of a trace, once there are this many. */
    async trace({ traceId }, count) {
      const found = () => spans().filter((span) => span.traceId === traceId);
      await vi.waitUntil(() => found().length >= count, { timeout: 20_000, interval: 20 });
      return found();
    },
  };
}

/** The names of the spans under one, indented by their depth, each one's children in order of their start. */
export function outline(spans, { spanId }, indent = "") {
  return spans
    .filter(({ parentSpanId }) => parentSpanId === spanId)
    .sort((a, b) => a.startTimeUnixNano.localeCompare(b.startTimeUnixNano))
    .flatMap((span) => [indent + span.name, ...outline(spans, span, `${indent}  `)]);
}

export async function metricsText(url, key) {
  return (await fetch(`${url}/metrics`, { headers: { ...bearer(key), connection: "close" } })).text();
}

/** Each sample's value under its name and labels, less `waybill_`. */
export async function metricsOf(url, key) {
  const samples = (await metricsText(url, key)).matchAll(/^waybill_(.+) (\S+)$/gm);
  return Object.fromEntries([...samples].map(([, series, value]) => [series, Number(value)]));
}
