import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { serve } from "@hono/node-server";
import { expect, test } from "vitest";
import { nodePlatform } from "../../../adapters/node/platform.ts";
import { createGateway } from "../../../src/gateway.ts";
import { later, scratchFolder } from "../../support/cleanup.js";
import { ERAS, mcpClient } from "../../support/clients.js";
import { bytesOf, givingServer, pagesFrom, taskIdOf, text, textFrom } from "../../support/large-results.js";
import { listener } from "../../support/mcp-listeners.js";
import { nodeGateway } from "../../support/node-gateway.js";
import { eventually } from "../../support/tool-tasks.js";

const SERVER = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-filesystem/dist/index.js");

test("the pages of a file from the filesystem server are the file, digits and all", async () => {
  const folder = scratchFolder();
  const rows = Array.from({ length: 2000 }, (_, at) => `{"id":12345678901234567890${at},"price":1.0,"note":"語😀"}`);
  const file = `{"rows": [\n${rows.join(",\n")}\n]}\n`;
  writeFileSync(`${folder}/rows.json`, file);
  const { url } = await nodeGateway({ agents: { files: { command: process.execPath, args: [SERVER, folder] } } });
  const call = { name: "files__read_text_file", arguments: { path: `${folder}/rows.json` } };

  for (const era of ERAS) {
    const { content, structuredContent } = await (await mcpClient(`${url}/mcp`, { era })).callTool(call);
    const client = await mcpClient(`${url}/mcp?preview=20kB`, { era });
    await client.listTools();
    const preview = await client.callTool(call);
    const taskId = taskIdOf(preview);
    expect(bytesOf(preview)).toBeLessThanOrEqual(20_000);
    expect(await textFrom(client, { taskId }, 20_000)).toBe(file);
    expect(JSON.parse(await textFrom(client, { taskId, pointer: "" }, 20_000))).toMatchObject({
      content,
      structuredContent,
    });
    const pages = await pagesFrom(client, { taskId, pointer: "/content/0/text/rows" }, 20_000);
    expect(pages.map(({ data }) => data.slice(1, -1)).join()).toBe(rows.join());
  }
});

test("turning previews on restarts nothing, and tells clients to list again", async () => {
  const big = await givingServer({ rows: { content: [text("row ".repeat(2000))], structuredContent: { rows: [] } } });
  const settings = (preview) => ({ store: "sqlite::memory:", agents: { big: { mcp: big.url, preview } } });
  const mounted = createGateway({ platform: nodePlatform({ env: {} }), ...settings() });
  const server = serve({ fetch: mounted.app.fetch, hostname: "127.0.0.1", port: 0 });
  later(() => server.close());
  later(() => mounted.close());
  await once(server, "listening");
  const { client, heard } = await listener(`http://127.0.0.1:${server.address().port}/mcp`);
  const call = async () => {
    await client.listTools();
    return client.callTool({ name: "big__typed", arguments: { name: "rows" } });
  };
  expect((await call()).structuredContent).toEqual({ rows: [] });

  const before = big.requests.length;
  await mounted.reload(settings("2kB"));
  await eventually(() => expect(heard).toContain("tools"));
  expect(bytesOf(await call())).toBeLessThanOrEqual(2000);
  expect(JSON.stringify(big.requests.slice(before))).not.toContain("initialize");
});
