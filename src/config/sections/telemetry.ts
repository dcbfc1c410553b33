/** Where spans are exported: the `telemetry` setting, with OpenTelemetry's environment variables as the fallback. */
import * as z from "zod";
import { PRODUCT } from "../../../protocol/product.ts";
import { duration, headers, httpUrl, scalar } from "../units.ts";

const DEFAULT_TIMEOUT_MS = 10_000;

const share = scalar.pipe(z.string().regex(/^(0?\.\d+|0|1(\.0+)?)$/, "expected a share from 0 to 1")).transform(Number);

const protocol = z.enum(["http/protobuf", "http/json"]);

const telemetry = z.strictObject({
  endpoint: httpUrl.optional().describe("An OTLP/HTTP collector, such as http://localhost:4318. It gets the spans."),
  protocol: protocol.optional().describe("By default JSON, and protobuf for a collector that refuses that."),
  headers: headers.optional().describe("Sent to the collector."),
  timeout: duration.optional().describe("For one request to the collector."),
  service: scalar.optional().describe("The service.name of the spans."),
  attributes: z.record(z.string(), scalar).optional().describe("More attributes of the resource."),
  sample: share.optional().describe("The share of new traces that is exported. A caller's trace decides for itself."),
});

export const telemetrySettings = {
  telemetry: telemetry.optional().describe("Exports traces. OpenTelemetry's OTEL_* variables fill what is left out."),
};

export type TelemetrySettings = z.output<typeof telemetry>;

export interface Collector {
  url: URL;
  protocol?: z.output<typeof protocol>;
  headers: Record<string, string>;
  timeout: number;
  resource: Record<string, string>;
  sample: number;
}

/** The values of the `OTEL_*` variables. As their specification asks, a bad one is ignored with a warning. */
export interface Variables extends Omit<TelemetrySettings, "endpoint"> {
  url?: URL;
  isDisabled: boolean;
  warnings: string[];
}

export function readVariables(env: Readonly<Record<string, unknown>> = {}): Variables {
  const warnings: string[] = [];
  const read = <T>(name: string, schema: z.ZodType<T>, prepare: (text: string) => unknown = String): T | undefined => {
    const text = String(env[name] ?? "").trim();
    const parsed = text ? schema.safeParse(prepare(text)) : undefined;
    if (parsed?.error) warnings.push(`${name} is ignored: ${parsed.error.issues[0]?.message}.`);
    return parsed?.data;
  };
  const readOtlp = <T>(name: string, schema: z.ZodType<T>, prepare?: (text: string) => unknown) =>
    read(`OTEL_EXPORTER_OTLP_TRACES_${name}`, schema, prepare) ?? read(`OTEL_EXPORTER_OTLP_${name}`, schema, prepare);
  const word = (name: string) => read(name, scalar)?.toLowerCase();

  const exact = read("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", httpUrl);
  let url = exact ? new URL(exact) : tracesUrl(read("OTEL_EXPORTER_OTLP_ENDPOINT", httpUrl));
  const named = readOtlp("PROTOCOL", z.enum([...protocol.options, "grpc"]));
  if (url && named === "grpc") {
    warnings.push("OTLP over gRPC is not spoken. Set telemetry.endpoint to the collector's HTTP port, usually 4318.");
    url = undefined;
  }
  const sampler = word("OTEL_TRACES_SAMPLER") ?? "";
  const ratio = sampler.endsWith("traceidratio") ? read("OTEL_TRACES_SAMPLER_ARG", share) : undefined;
  return {
    url,
    protocol: named === "grpc" ? undefined : named,
    headers: readOtlp("HEADERS", headers, pairsIn),
    timeout: readOtlp("TIMEOUT", duration, (ms) => `${ms}ms`),
    service: read("OTEL_SERVICE_NAME", scalar),
    attributes: read("OTEL_RESOURCE_ATTRIBUTES", telemetry.shape.attributes, pairsIn),
    sample: sampler.endsWith("always_off") ? 0 : ratio,
    isDisabled: word("OTEL_SDK_DISABLED") === "true" || word("OTEL_TRACES_EXPORTER") === "none",
    warnings,
  };
}

export function collectorOf(given: TelemetrySettings | undefined, variables: Variables): Collector | undefined {
  const url = tracesUrl(given?.endpoint) ?? variables.url;
  if (!url || variables.isDisabled) return undefined;
  // Headers from the variables may hold credentials, so they go only to the collector that the variables name.
  const inherited = !variables.url || variables.url.origin === url.origin ? variables.headers : undefined;
  const named = Object.entries({ ...inherited, ...given?.headers });
  const service = given?.service ?? variables.service;
  return {
    url,
    protocol: given?.protocol ?? variables.protocol,
    headers: Object.fromEntries(named.map(([name, value]) => [name.toLowerCase(), value])),
    timeout: given?.timeout ?? variables.timeout ?? DEFAULT_TIMEOUT_MS,
    sample: given?.sample ?? variables.sample ?? 1,
    resource: {
      "service.name": PRODUCT.name,
      "service.version": PRODUCT.version,
      ...variables.attributes,
      ...given?.attributes,
      ...(service && { "service.name": service }),
    },
  };
}

/** Accepts the URL with or without `/v1/traces`, since people paste both. */
function tracesUrl(endpoint: string | undefined): URL | undefined {
  if (endpoint === undefined) return undefined;
  const url = new URL(endpoint);
  url.pathname = url.pathname.replace(/(\/v1\/traces)?\/*$/, "/v1/traces");
  return url;
}

/** Parses percent-encoded `a=1,b=2`. A plus stays a plus, since Base64 values contain it. */
function pairsIn(text: string): Record<string, string> {
  const query = text.replace(/[+&]/g, encodeURIComponent).replaceAll(",", "&");
  return Object.fromEntries([...new URLSearchParams(query)].map(([name, value]) => [name.trim(), value.trim()]));
}
