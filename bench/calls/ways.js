/** The four ways through a gateway: our `agent` and door, who else runs, and our targets as multiples of theirs. */
import { byA2a, byMcp, mcpHub, mcpProxy, relay, STDIO_BACKEND, stdioRelay, supergateway } from "./contenders.js";
import { ALONE, BUSY } from "./loads.js";
import { contextForgeToA2a, contextForgeToMcp, contextForgeToStdio } from "./python/contextforge.js";
import { fastMcp } from "./python/fastmcp.js";
import { liteLlm } from "./python/litellm.js";

/** It translates nothing, so its client speaks the backend's protocol. */
const byteRelay = (connect) => relay({ id: "floor", name: "byte relay", file: "bytes.js", connect });
const START = { figure: "startMs", of: ["mcp-hub"], atMost: 1 };
const MEMORY = { figure: "peakMegabytes", below: 200 };
export const IN_PYTHON = ["contextforge", "litellm", "fastmcp"];
const AHEAD_OF_PYTHON = [BUSY, ALONE].flatMap((concurrency) => [
  { figure: "cpuMicros", of: IN_PYTHON, atMost: 0.2, concurrency },
  { figure: "p50Ms", of: IN_PYTHON, below: 1, concurrency },
]);
const ON_NODE_20 = process.versions.node.startsWith("20.");

export const WAYS = [
  {
    id: "mcp-mcp",
    title: "MCP to MCP over HTTP",
    agent: (backend) => ({ mcp: `${backend}/mcp` }),
    connect: byMcp("echo__echo"),
    others: [
      byteRelay(byMcp("echo")),
      mcpHub((backend) => ({ url: `${backend}/mcp` })),
      relay({ id: "sdk", name: "relay on SDK 2", file: "sdk-mcp-to-mcp.js", connect: byMcp("echo") }),
      contextForgeToMcp,
      liteLlm((backend) => ({ transport: "http", url: `${backend}/mcp` })),
      fastMcp((backend) => ({ url: `${backend}/mcp` })),
    ],
    targets: [
      { figure: "cpuMicros", of: ["floor"], atMost: ON_NODE_20 ? 4.5 : 3.3 },
      { figure: "cpuMicros", of: ["mcp-hub"], atMost: 0.5 },
      ...AHEAD_OF_PYTHON,
      START,
      MEMORY,
    ],
  },
  {
    id: "mcp-stdio",
    title: "MCP to stdio",
    agent: () => STDIO_BACKEND,
    connect: byMcp("echo__echo"),
    others: [
      stdioRelay,
      mcpHub(() => STDIO_BACKEND),
      supergateway,
      mcpProxy,
      contextForgeToStdio,
      liteLlm(() => ({ transport: "stdio", ...STDIO_BACKEND })),
      fastMcp(() => STDIO_BACKEND),
    ],
    targets: [
      { figure: "cpuMicros", of: ["supergateway"], below: 1 },
      { figure: "cpuMicros", of: ["mcp-proxy"], below: 1 },
      { figure: "cpuMicros", of: ["mcp-hub"], atMost: 1.5 },
      { figure: "cpuMicros", of: ["mcp-hub"], below: 1, stretch: true },
      ...AHEAD_OF_PYTHON,
      START,
      MEMORY,
    ],
  },
  {
    id: "a2a-mcp",
    title: "A2A to MCP",
    agent: (backend) => ({ mcp: `${backend}/mcp` }),
    connect: byA2a("/agents/echo/a2a"),
    // None of the gateways in Python offers an MCP tool as an A2A agent.
    others: [
      byteRelay(byMcp("echo")),
      relay({ id: "sdk", name: "bridge from the SDKs", file: "sdk-a2a-to-mcp.js", connect: byA2a("/a2a") }),
    ],
    targets: [{ figure: "cpuMicros", of: ["sdk"], atMost: 0.35 }, MEMORY],
  },
  {
    id: "mcp-a2a",
    title: "MCP to A2A",
    agent: (backend) => ({ a2a: backend }),
    connect: byMcp("echo__echo"),
    others: [
      byteRelay(byA2a("/a2a")),
      relay({ id: "sdk", name: "bridge from the SDKs", file: "sdk-mcp-to-a2a.js", connect: byMcp("echo") }),
      contextForgeToA2a,
    ],
    targets: [{ figure: "cpuMicros", of: ["sdk"], atMost: 0.5 }, ...AHEAD_OF_PYTHON, MEMORY],
  },
];
