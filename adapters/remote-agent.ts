import type { Agent, AgentSetup } from "../src/agents/agent.ts";
import type { OnBehalfOf } from "../src/auth/upstream/tokens.ts";
import { urlOf } from "../src/config/agents.ts";
import { withoutLogin } from "../src/io/outbound/url-login.ts";
import { a2aAgent } from "./a2a/agent.ts";
import { mcpAgent } from "./mcp/agent.ts";
import { HttpWire } from "./mcp/wires/http-wire.ts";
import { sseWire } from "./mcp/wires/sse-wire.ts";
import { openApiAgent } from "./openapi/agent.ts";
import type { OpenFile } from "./openapi/document/files.ts";

/** The adapter for an agent that is reached over HTTP, on any platform. */
export function remoteAgent(setup: AgentSetup, openFile?: OpenFile): Agent {
  if (setup.config.openapi) return openApiAgent(setup, openFile);
  const url = withoutLogin(urlOf(setup.config) ?? "");
  if (setup.config.a2a) return a2aAgent(url, setup);
  const forWire = (owner: OnBehalfOf | undefined) => ({ ...setup, link: setup.link.forSession(owner) });
  return mcpAgent(
    {
      dial: (onMessage, owner) => new HttpWire(url, forWire(owner), onMessage, owner),
      fallback: (onMessage, owner) => sseWire(url, forWire(owner))(onMessage, owner),
    },
    setup,
  );
}
