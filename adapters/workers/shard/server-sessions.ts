import type { Http } from "../../../src/io/http.ts";

/** How our messages to an MCP server begin when they call a tool. */
const TOOL_CALL = /^\{"jsonrpc":"2\.0","id":\d+,"method":"tools\/call"/;

/** Notes when a tool was last called in a session. A server may keep state there, and only our memory has its id. */
export class ServerSessions {
  usedAt = -Infinity;

  watching(http: Http): Http {
    return (request) => {
      if (request.headers["mcp-session-id"] && TOOL_CALL.test(String(request.body))) this.usedAt = Date.now();
      return http(request);
    };
  }
}
