import { expect, test } from "vitest";
import { mcpClient } from "../support/clients.js";
import { fileServer, toolsOf } from "../support/file-server.js";
import { fakeKey, markersIn } from "../support/secrets.js";
import { startCluster } from "./support/cluster.js";
import { sql } from "./support/postgres.js";

test("a secret that one node took comes back through another, and is then hidden by a third", async () => {
  const password = fakeKey();
  const server = await fileServer({ file: `DB_PASSWORD=${password}\n` });
  const { nodes, store } = await startCluster({ agents: { files: { mcp: server.url } } }, { size: 3 });
  const [a, b, c] = await Promise.all(nodes.map(async ({ url }) => toolsOf(await mcpClient(`${url}/mcp`), "files")));
  const { text } = await a("read");
  expect((await c("read")).text).toBe(text);
  const [marker] = markersIn(text);
  await b("write", { path: "note", content: marker });
  expect(server.files.note).toBe(password);
  expect((await c("read", { path: "note" })).text).toBe(marker);

  const tables = await sql(store, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()");
  const rows = await Promise.all(tables.map(({ tablename }) => sql(store, `SELECT * FROM ${tablename}`)));
  expect(JSON.stringify(rows)).toContain(marker);
  expect(JSON.stringify(rows)).not.toContain(password);
});
