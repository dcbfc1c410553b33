import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { start } from "../services/frameworks/programs.js";
import { a2aAgent } from "../support/a2a-agent.js";
import { scratchFolder } from "../support/cleanup.js";
import { a2aClient } from "../support/clients.js";
import { closedPort } from "../support/http.js";
import { nodeGateway } from "../support/node-gateway.js";
import { pypiPackages } from "../support/on-demand.js";
import { callerSpan } from "../support/telemetry.js";

/** Phoenix has no setting that keeps its gRPC port to loopback, so that server is left out. */
const SERVE = `
from phoenix.server.grpc_server import GrpcServer
from phoenix.server.main import main

async def stay_closed(self): pass

GrpcServer.__aenter__ = stay_closed
main()
`;

async function startPhoenix() {
  // Later releases of the SDK lack a class that Phoenix imports.
  const packages = { "arize-phoenix": "20.26.1", "opentelemetry-sdk": "1.44.0" };
  const python = join(await pypiPackages(packages), "bin", "python");
  const { url, port } = await closedPort();
  const env = {
    PHOENIX_HOST: "127.0.0.1",
    PHOENIX_PORT: port,
    PHOENIX_WORKING_DIR: scratchFolder(),
    PHOENIX_TELEMETRY_ENABLED: "false",
    PHOENIX_ALLOW_EXTERNAL_RESOURCES: "false",
    PHOENIX_DISABLE_AGENT_ASSISTANT: "true",
    PHOENIX_ALLOWED_SANDBOX_PROVIDERS: "NONE",
  };
  const ended = start(python, ["-c", SERVE, "serve"], { env }).output();
  await Promise.race([ended, vi.waitFor(() => fetch(`${url}/healthz`), { timeout: 300_000, interval: 500 })]);
  return url;
}

test("Arize Phoenix, which takes only protobuf, has a call's spans with nothing set but its address", async () => {
  const endpoint = await startPhoenix();
  expect((await fetch(`${endpoint}/v1/traces`, { method: "POST", body: "{}" })).status).toBe(415);
  const { url } = await nodeGateway({ agents: { echo: { a2a: (await a2aAgent()).url } }, telemetry: { endpoint } });
  const { traceparent, traceId, spanId } = callerSpan();
  const task = await (await a2aClient(url)).send("hello", { metadata: { traceparent } });

  const spans = await vi.waitFor(
    async () => {
      const { data } = await (await fetch(`${endpoint}/v1/projects/default/spans`)).json();
      expect(data).toHaveLength(2);
      return Object.fromEntries(data.map((span) => [span.name, span]));
    },
    { timeout: 60_000, interval: 500 },
  );
  expect(spans).toMatchObject({
    "task echo": { context: { trace_id: traceId }, parent_id: spanId, attributes: { "waybill.task.id": task.id } },
    "invoke_agent echo": { context: { trace_id: traceId }, parent_id: spans["task echo"].context.span_id },
  });
}, 900_000);
