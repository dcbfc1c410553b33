/** LiteLLM's proxy, set up as docs.litellm.ai/docs/proxy/prod and /server_tuning advise. */
import { randomBytes } from "node:crypto";
import { mcpClient } from "../clients.js";
import { writeJson } from "../contenders.js";
import { KEEP_ALIVE_SECONDS, pythonCommand } from "./environment.js";

const VERSION = "1.108.22";
/** It does not start without one. */
const MASTER_KEY = `sk-${randomBytes(32).toString("hex")}`;

const SETTINGS = {
  LITELLM_MASTER_KEY: MASTER_KEY,
  LITELLM_MODE: "PRODUCTION",
  LITELLM_LOG: "ERROR",
  LITELLM_ENABLE_MCP_STDIO: "true",
  LITELLM_TELEMETRY_DISABLED: "true",
  // It downloads each of these, unless it is told to use the copy in its package.
  LITELLM_LOCAL_MODEL_COST_MAP: "true",
  LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS: "true",
  LITELLM_LOCAL_AUTOROUTER_PRESETS: "true",
  LITELLM_LOCAL_BLOG_POSTS: "true",
  LITELLM_LOCAL_POLICY_TEMPLATES: "true",
};

/** It has no flag for the access log, which Uvicorn leaves out when its logger has no handler. */
const NO_ACCESS_LOG = {
  version: 1,
  disable_existing_loggers: false,
  loggers: { "uvicorn.access": { propagate: false } },
};

/** `server(backend)` is its entry in `mcp_servers`. */
export function liteLlm(server) {
  return {
    id: "litellm",
    name: `LiteLLM ${VERSION}`,
    atMost: { calls: 64, rounds: 5, warmUp: 64, starts: 1 },
    command: ({ port, folder, backend }) =>
      pythonCommand({
        packages: { "litellm[proxy]": VERSION },
        program: "litellm",
        args: [
          ...["--host", "127.0.0.1", "--port", port, "--num_workers", 1, "--keepalive_timeout", KEEP_ALIVE_SECONDS],
          ...["--config", writeJson(folder, "config.yaml", { mcp_servers: { echo: server(backend) } })],
          ...["--log_config", writeJson(folder, "logging.json", NO_ACCESS_LOG)],
        ],
        env: SETTINGS,
      }),
    connect: (origin) =>
      mcpClient(`${origin}/mcp/`, "echo-echo", { headers: { "x-litellm-api-key": `Bearer ${MASTER_KEY}` } }),
  };
}
