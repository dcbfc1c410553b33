import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { environmentSecrets } from "../../src/boundary/configured-secrets.ts";
import { collectorOf, readVariables } from "../../src/config/sections/telemetry.ts";
import { readContext, spanUnder, writeContext } from "../../src/io/trace-context.ts";
import { Exporter } from "../../src/reporting/telemetry/exporter.ts";
import { MetricCounts } from "../../src/reporting/telemetry/metrics.ts";
import { exposition } from "../../src/reporting/telemetry/prometheus.ts";
import { fakeKey } from "../support/secrets.js";

describe("trace context", () => {
  const [trace, span] = ["ab".repeat(16), "cd".repeat(8)];
  const traceparent = `00-${trace}-${span}-01`;

  test("what is written is read back, and whatever is read can be sent as a header", () => {
    const id = (length) => fc.stringMatching(new RegExp(`^[0-9a-f]{${length - 1}}[1-9]$`));
    const contexts = fc.record({ traceId: id(32), spanId: id(16), flags: fc.nat(255) });
    const states = fc.array(fc.oneof(fc.constantFrom("a=1", ",", " ", "\n", "x".repeat(200)), fc.string()));
    const property = fc.property(contexts, states, (context, pieces) => {
      const read = readContext({ ...writeContext(context), tracestate: pieces.join("") });
      expect(read).toMatchObject(context);
      expect(read.state ?? "").toMatch(/^[ -~]{0,512}$/);
      expect(readContext(writeContext(read))).toEqual(read);
    });
    fc.assert(property, { seed: 11 });
  });

  test.each([
    `ff-${trace}-${span}-01`,
    `00-${"0".repeat(32)}-${span}-01`,
    `00-${trace}-${"0".repeat(16)}-01`,
    `${traceparent}-more`,
    `${traceparent}, ${traceparent}`,
    traceparent.toUpperCase(),
    7,
  ])("%s is no traceparent (§3.2.2)", (given) => expect(readContext({ traceparent: given })).toBeUndefined());

  test("a later version is read as far as we know it (§3.2.4)", () => {
    expect(writeContext(readContext({ traceparent: `01-${trace}-${span}-01-more` }))).toEqual({ traceparent });
  });
});

describe("OpenTelemetry's variables", () => {
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: "http://127.0.0.1:4318/base/" };
  const collector = (more, given) => collectorOf(given, readVariables({ ...env, ...more }));

  test("they name the collector, the service and the sampling", () => {
    const key = `${fakeKey()}+=`;
    const found = collector({
      OTEL_EXPORTER_OTLP_HEADERS: `Authorization=Basic%20${key}, x-tenant = sales`,
      OTEL_EXPORTER_OTLP_TIMEOUT: "500",
      OTEL_RESOURCE_ATTRIBUTES: "service.name=lost,region=north",
      OTEL_SERVICE_NAME: "desk",
      OTEL_TRACES_SAMPLER: "parentbased_traceidratio",
      OTEL_TRACES_SAMPLER_ARG: "0.25",
    });
    expect(found).toMatchObject({
      url: new URL("http://127.0.0.1:4318/base/v1/traces"),
      headers: { authorization: `Basic ${key}`, "x-tenant": "sales" },
      resource: { "service.name": "desk", region: "north" },
      timeout: 500,
      sample: 0.25,
    });
    expect(environmentSecrets(found)).toEqual([key]);
    expect(collector({ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: "http://127.0.0.1:1/as-is" }).url.pathname).toBe("/as-is");
  });

  test("their headers don't go to another collector than theirs", () => {
    const { url, headers } = collector({ OTEL_EXPORTER_OTLP_HEADERS: "a=1" }, { endpoint: "http://127.0.0.1:1" });
    expect([url.href, headers]).toEqual(["http://127.0.0.1:1/v1/traces", {}]);
  });

  test.each([
    [{ OTEL_SDK_DISABLED: "TRUE" }, []],
    [{ OTEL_TRACES_EXPORTER: "none" }, []],
    [{ OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" }, [expect.stringContaining("4318")]],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: "collector:4318" }, [expect.stringContaining("ENDPOINT is ignored")]],
  ])("with %o nothing is exported", (more, warnings) => {
    expect([collector(more), readVariables({ ...env, ...more }).warnings]).toEqual([undefined, warnings]);
  });
});

describe("the exporter", () => {
  afterEach(() => vi.useRealTimers());

  /** Over a stand-in for the `Http` port, whose `answer` gives a status, or nothing to keep silent. */
  function exporting(spans, answer) {
    vi.useFakeTimers();
    const seen = { batches: [], logs: [], exported: 0, dropped: 0 };
    const exporter = new Exporter({
      collector: () => collectorOf({ endpoint: "http://127.0.0.1:1", protocol: "http/json" }, readVariables()),
      count: (result, count) => (seen[result] += count),
      log: (level) => seen.logs.push(level),
      async http({ body, signal }) {
        const status = answer(seen.batches.push(JSON.parse(body).resourceSpans[0].scopeSpans[0].spans.length));
        if (!status) await new Promise((_, reject) => signal.addEventListener("abort", reject));
        return { status, header: () => "20", discard() {} };
      },
    });
    const span = { context: spanUnder(), name: "x", kind: "client", start: 1, end: 2, attributes: {} };
    for (let added = 0; added < spans; added++) exporter.add(span);
    return { exporter, seen };
  }

  test("it tries a busy collector again after its Retry-After, and a refusing one never", async () => {
    const { seen } = exporting(1030, (request) => [503, 400, 400, 200][request - 1]);
    await vi.advanceTimersByTimeAsync(19_000);
    expect(seen.batches).toEqual([512]);
    await vi.runAllTimersAsync();
    expect(seen).toEqual({ batches: [512, 512, 512, 6], logs: ["warn", "info"], exported: 6, dropped: 1024 });
  });

  test("a silent collector costs bounded memory, and two seconds at shutdown", async () => {
    const { exporter, seen } = exporting(10_000, () => undefined);
    expect(seen.dropped).toBe(10_000 - 8192);
    await vi.advanceTimersByTimeAsync(10);
    const closed = vi.fn();
    exporter.close().then(closed);
    await vi.advanceTimersByTimeAsync(2000);
    expect([closed.mock.calls.length, vi.getTimerCount()]).toEqual([1, 0]);
  });
});

describe("a tally", () => {
  test("a bucket holds its bound, and tallies add up", () => {
    const tally = new MetricCounts();
    for (const seconds of [0, 0.5, 7200]) tally.add("handoff_duration_seconds", ["a"], seconds);
    const text = exposition(new MetricCounts([...tally.series, ...tally.series]).series);
    for (const end of ['le="0.25"} 2', 'le="0.5"} 4', 'le="1800"} 4', 'le="+Inf"} 6', '_sum{agent="a"} 14401']) {
      expect(text).toContain(`${end}\n`);
    }
  });

  test("no number of names grows it without end", () => {
    const tally = new MetricCounts();
    for (let number = 0; number < 6000; number++) tally.add("model_tokens_total", [`m${number}`, "input"]);
    expect([tally.series.length, tally.series.at(-1)]).toMatchObject([5001, { values: [1000] }]);
  });
});
