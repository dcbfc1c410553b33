import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROTOBUF_ENCODING } from "../../src/reporting/telemetry/otlp-protobuf.ts";
import { a2aAgent } from "../support/a2a-agent.js";
import { scratchFolder } from "../support/cleanup.js";
import { a2aClient } from "../support/clients.js";
import { waybill } from "../support/command.js";
import { closedPort } from "../support/http.js";
import { cast } from "../support/model-agents.js";
import { condaPackage } from "../support/on-demand.js";
import { fakeGitHubToken } from "../support/secrets.js";
import { callerSpan, collectorStandIn, metricsText } from "../support/telemetry.js";

/** OpenTelemetry's own messages refuse an unknown field. OTLP's JSON spells ids in hex. */
const OTLP = `
import base64, json, sys
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

def with_ids(fields):
    is_id = lambda key: key in ("traceId", "spanId", "parentSpanId")
    return {key: base64.b64encode(bytes.fromhex(v)).decode() if is_id(key) else v for key, v in fields.items()}
`;

const READ_SPANS = `${OTLP}
for body in json.load(sys.stdin, object_hook=with_ids):
    for span in ParseDict(body, ExportTraceServiceRequest()).resource_spans[0].scope_spans[0].spans:
        print(span.trace_id.hex(), len(span.span_id), span.SpanKind.Name(span.kind), span.status.code, span.name)
`;

/** Prints whether OpenTelemetry's own messages read the same from both encodings. */
const COMPARE_ENCODINGS = `${OTLP}
for pair in json.load(sys.stdin, object_hook=with_ids):
    binary = ExportTraceServiceRequest.FromString(base64.b64decode(pair["binary"]))
    print(binary == ParseDict(pair["json"], ExportTraceServiceRequest()))
`;

const otlpPython = async () => join(await condaPackage("opentelemetry-proto=1.45.1", "leave this test out"), "python");

test("the command's metrics pass promtool, its spans OTLP's schema in both encodings, and its log is JSON", async () => {
  const python = await otlpPython();
  const [collector, { model, play }, cwd] = [await collectorStandIn(), await cast(), scratchFolder()];
  const broken = await a2aAgent({ execute: (turn) => turn.status("FAILED") });
  const name = 'odd\\"brain';
  play(name, { text: "Done." });
  const agents = { broken: { a2a: broken.url }, thinker: { model: model(name) } };
  const render = { inbox: { transport: { url: `redis://127.0.0.1:${(await closedPort()).port}` } } };
  writeFileSync(join(cwd, "waybill.yaml"), JSON.stringify({ agents: { ...agents, render } }));
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, WAYBILL_LOG_LEVEL: "debug" };
  const command = waybill(["serve", "--listen", "127.0.0.1:0"], { cwd, env });
  const url = await command.ready();
  const { traceparent, traceId } = callerSpan();
  for (const agent of Object.keys(agents)) {
    const client = await a2aClient(`${url}/agents/${agent}`);
    await client.send(fakeGitHubToken(), { metadata: { traceparent, tracestate: "a=1" } });
  }
  await fetch(`${url}/trails/none`);

  const metrics = await metricsText(url);
  for (const [, metric] of metrics.matchAll(/^# TYPE (\w+)(?<!spans_total) /gm))
    expect(metrics).toContain(`\n${metric}`);
  expect(execFileSync("promtool", ["check", "metrics"], { input: metrics, encoding: "utf8" })).toBe("");

  const { stderr } = await command.kill("SIGTERM");
  const input = JSON.stringify(collector.requests.map(({ body }) => body));
  const spans = execFileSync(python, ["-c", READ_SPANS], { input, encoding: "utf8" }).trim().split("\n");
  expect(spans.map((span) => span.replace(`${traceId} 8 SPAN_KIND_`, ""))).toEqual([
    "CLIENT 2 invoke_agent broken",
    "SERVER 2 task broken",
    `CLIENT 0 chat ${name}`,
    "INTERNAL 0 invoke_agent thinker",
    "SERVER 0 task thinker",
  ]);
  const lines = stderr.match(/.+/g).map((line) => JSON.parse(line));
  expect(lines.filter(({ trace_id }) => trace_id === traceId)).toMatchObject([
    { level: "warn", agent: "broken", state: "failed", code: "AGENT_ERROR" },
    { level: "debug", agent: "thinker", state: "completed" },
  ]);

  const pairs = collector.requests.map(({ body }) => {
    const [span] = body.resourceSpans[0].scopeSpans[0].spans;
    span.links = [{ traceId, spanId: span.spanId, traceState: "b=2", flags: 257 }];
    span.attributes.push({ key: "größe 🧾", value: { intValue: "-9007199254740993" } });
    return { json: body, binary: Buffer.from(PROTOBUF_ENCODING.write(body)).toString("base64") };
  });
  const same = execFileSync(python, ["-c", COMPARE_ENCODINGS], { input: JSON.stringify(pairs), encoding: "utf8" });
  expect(same).toBe("True\n".repeat(pairs.length));
}, 180_000);
