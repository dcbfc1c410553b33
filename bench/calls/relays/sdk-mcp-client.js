import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

/** One client of the official SDK for all calls, and the tools, listed once. */
export async function connectTo(backend) {
  const client = new Client({ name: "relay", version: "1.0.0" });
  await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", backend)));
  const { tools } = await client.listTools();
  return { client, tools };
}
