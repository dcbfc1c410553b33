/** IBM's ContextForge, set up as ibm.github.io/mcp-context-forge/latest/manage/tuning advises. */
import { randomBytes, randomUUID } from "node:crypto";
import { SignJWT } from "jose";
import { mcpClient, taskText } from "../clients.js";
import { byMcp, STDIO_LINE } from "../contenders.js";
import { KEEP_ALIVE_SECONDS, pythonCommand } from "./environment.js";

const VERSION = "1.1.0";
const PACKAGES = { "mcp-contextforge-gateway": VERSION };
const ADMIN = "admin@example.com";

const secret = () => `aZ9!${randomBytes(32).toString("base64url")}`;
const SECRETS = {
  JWT_SECRET_KEY: secret(),
  AUTH_ENCRYPTION_SECRET: secret(),
  BASIC_AUTH_PASSWORD: secret(),
  PLATFORM_ADMIN_PASSWORD: secret(),
  DEFAULT_USER_PASSWORD: secret(),
};

/**
 * What is on by default, costs time, and has no part in an echo. The guide names most of them.
 * Telemetry and plugins are off by default.
 */
const UNUSED = [
  "CLIENT_DISCONNECT_MIDDLEWARE_ENABLED",
  "COMPRESSION_ENABLED",
  "CORRELATION_ID_ENABLED",
  "CSRF_ENABLED",
  "DB_METRICS_RECORDING_ENABLED",
  "EMAIL_AUTH_ENABLED",
  "HEADER_SIZE_VALIDATION_ENABLED",
  "LLMCHAT_ENABLED",
  "MCPGATEWAY_A2A_METRICS_ENABLED",
  "MCPGATEWAY_CATALOG_ENABLED",
  "MCPGATEWAY_ELICITATION_ENABLED",
  "MCPGATEWAY_PERFORMANCE_NET_CONNECTIONS_ENABLED",
  "MCPGATEWAY_TOOL_CANCELLATION_ENABLED",
  "METRICS_AGGREGATION_ENABLED",
  "METRICS_CLEANUP_ENABLED",
  "METRICS_ROLLUP_ENABLED",
  "PERFORMANCE_TRACKING_ENABLED",
  "RATE_LIMITING_ENABLED",
  "STRUCTURED_LOGGING_ENABLED",
  "TOKEN_USAGE_LOGGING_ENABLED",
];

const SETTINGS = {
  ...SECRETS,
  ...Object.fromEntries(UNUSED.map((feature) => [feature, "false"])),
  PLATFORM_ADMIN_EMAIL: ADMIN,
  REQUIRE_USER_IN_DB: "false",
  AUTH_REQUIRED: "false",
  CACHE_TYPE: "memory",
  DISABLE_ACCESS_LOG: "true",
  LOG_LEVEL: "ERROR",
  SSRF_ALLOW_LOCALHOST: "true",
};

function adminToken() {
  return new SignJWT({ is_admin: true, teams: null })
    .setProtectedHeader({ alg: "HS256" })
    .setSubject(ADMIN)
    .setIssuer("mcpgateway")
    .setAudience("mcpgateway-api")
    .setJti(randomUUID())
    .setExpirationTime("5m")
    .sign(Buffer.from(SECRETS.JWT_SECRET_KEY));
}

/** It has no file of backends: an administrator registers each through its API. */
async function register(url, entry) {
  const headers = { authorization: `Bearer ${await adminToken()}`, "content-type": "application/json" };
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(entry) });
  const text = await response.text();
  if (!response.ok) throw new Error(`HTTP ${response.status}: ${text.slice(0, 500)}`);
}

const gateway = (settings) => ({
  id: "contextforge",
  name: `ContextForge ${VERSION}`,
  atMost: { calls: 128, rounds: 7, warmUp: 256, starts: 1 },
  command: ({ port, folder }) =>
    pythonCommand({
      packages: PACKAGES,
      program: "uvicorn",
      args: [
        ...["mcpgateway.main:app", "--host", "127.0.0.1", "--port", port],
        ...["--no-access-log", "--log-level", "error", "--timeout-keep-alive", KEEP_ALIVE_SECONDS],
      ],
      env: { ...SETTINGS, ...settings, DATABASE_URL: `sqlite:///${folder}/mcp.db` },
    }),
});

/** With sessions, since it keeps a session at the backend only for a client that has one. */
export const contextForgeToMcp = {
  ...gateway({ USE_STATEFUL_SESSIONS: "true", MCPGATEWAY_A2A_ENABLED: "false" }),
  setUp: ({ origin, backend }) =>
    register(`${origin}/v1/gateways`, { name: "echo", url: `${backend}/mcp`, transport: "STREAMABLEHTTP" }),
  connect: byMcp("echo-echo"),
};

/** An agent's tool takes a `query`, and its text is the agent's whole JSON-RPC reply. */
export const contextForgeToA2a = {
  ...gateway(),
  setUp: ({ origin, backend }) =>
    register(`${origin}/v1/a2a`, {
      agent: { name: "echo", endpoint_url: `${backend}/a2a`, agent_type: "jsonrpc", protocol_version: "1.0" },
      visibility: "public",
    }),
  async connect(origin) {
    const { echo, close } = await mcpClient(`${origin}/mcp`, "a2a-echo", { argument: "query" });
    return { echo: async (text) => taskText(JSON.parse(await echo(text)).result), close };
  },
};

/** The gateway starts no child, and reaches one through this bridge. The bridge alone is its cheapest way to stdio. */
export const contextForgeToStdio = {
  id: "contextforge",
  name: `ContextForge ${VERSION} (bridge only)`,
  atMost: { warmUp: 2000, starts: 1 },
  command: ({ port }) =>
    pythonCommand({
      packages: PACKAGES,
      args: [
        ...["-m", "mcpgateway.translate", "--stdio", STDIO_LINE, "--host", "127.0.0.1", "--port", port],
        ...["--expose-streamable-http", "--stateless", "--jsonResponse", "--logLevel", "error"],
      ],
      env: SETTINGS,
    }),
  connect: byMcp("echo"),
};
