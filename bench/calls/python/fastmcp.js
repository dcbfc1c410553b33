/** FastMCP's proxy, set up as gofastmcp.com/servers/providers/proxy advises under "Performance Considerations". */
import { fileURLToPath } from "node:url";
import { byMcp } from "../contenders.js";
import { KEEP_ALIVE_SECONDS, pythonCommand } from "./environment.js";

const VERSION = "4.2.12";
const PROXY = fileURLToPath(new URL("fastmcp_proxy.py", import.meta.url));
const SETTINGS = {
  FASTMCP_CHECK_FOR_UPDATES: "off",
  FASTMCP_TELEMETRY_MODE: "off",
  FASTMCP_SHOW_SERVER_BANNER: "false",
  FASTMCP_LOG_LEVEL: "ERROR",
};

/** `server(backend)` is its entry in `mcpServers`. */
export function fastMcp(server) {
  return {
    id: "fastmcp",
    name: `FastMCP ${VERSION}`,
    atMost: { calls: 320, warmUp: 1000, starts: 1 },
    command: ({ port, backend }) =>
      pythonCommand({
        packages: { fastmcp: VERSION },
        args: [PROXY, port, KEEP_ALIVE_SECONDS, JSON.stringify(server(backend))],
        env: SETTINGS,
      }),
    connect: byMcp("echo"),
  };
}
