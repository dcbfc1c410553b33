// `sdk-mcp-to-mcp.js PORT BACKEND`: a relay from the MCP SDK's server and client.
import { connectTo } from "./sdk-mcp-client.js";
import { serveTools } from "./sdk-mcp-server.js";

const [port, backend] = process.argv.slice(2);
const { client, tools } = await connectTo(backend);

serveTools(port, tools, (params) => client.callTool(params));
