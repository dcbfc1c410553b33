import { createHash, randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { a2aClient, bearer, mcpClient } from "../../support/clients.js";
import { gateway } from "../../support/gateway.js";
import { mcpServer } from "../../support/mcp-server.js";
import { fakeKey } from "../../support/secrets.js";
import { serveScript } from "../transparency/launch.js";

describe("a service on FastAPI", async () => {
  const key = fakeKey();
  const service = await serveScript("fastapi_service.py", { args: [key] });
  const { url } = await gateway({ agents: { shop: { openapi: `${service}/openapi.json`, auth: { bearer: key } } } });
  const mcp = await mcpClient(`${url}/agents/shop/mcp`);
  const call = (name, args) => mcp.callTool({ name, arguments: args });
  const direct = (path, init) => fetch(service + path, { ...init, headers: { "x-key": key, ...init?.headers } });

  test("takes a parameter in each place, as it does direct", async () => {
    const through = await call("find", {
      name: "a b?#ü",
      tag: ["x&y", "z"],
      limit: null,
      "x-region": "north",
      theme: "dark",
    });
    const headers = { "x-region": "north", cookie: "theme=dark" };
    const reply = await direct(`/items/${encodeURIComponent("a b?#ü")}?tag=x%26y&tag=z`, { headers });
    expect([reply.status, through.structuredContent]).toEqual([200, await reply.json()]);
  });

  test("takes JSON, a form and a file", async () => {
    const item = { id: 1, note: null, parts: [{ id: 2, note: "b", parts: [] }] };
    expect((await call("save", { body: item })).structuredContent).toEqual(item);
    const note = { text: "a+b=c\n", to: ["x", "y"] };
    expect((await call("note", { body: note })).structuredContent).toEqual(note);
    const bytes = randomBytes(100_000);
    const file = `data:application/zip;name=a%20b.zip;base64,${bytes.toString("base64")}`;
    expect((await call("upload", { body: { file, title: "one\ntwo" } })).structuredContent).toEqual({
      title: "one\ntwo",
      name: "a b.zip",
      sha256: createHash("sha256").update(bytes).digest("hex"),
    });
  });

  test("its error and its image arrive as they do direct", async () => {
    const refused = await direct("/items", {
      method: "PUT",
      body: "{}",
      headers: { "content-type": "application/json" },
    });
    expect(await call("save", { body: {} })).toMatchObject({
      isError: true,
      content: [{ text: "shop answered HTTP 422." }, { text: await refused.text() }],
    });
    const data = Buffer.from(await (await direct("/logo")).arrayBuffer()).toString("base64");
    expect((await call("logo", {})).content).toEqual([{ type: "image", mimeType: "image/png", data }]);
  });
});

test("a gateway's own /openapi.json makes it an agent of another", async () => {
  const key = fakeKey();
  const inner = await gateway({
    agents: { tools: { mcp: (await mcpServer()).url } },
    callers: { root: { key, admin: true, allow: "*" } },
  });
  const { id } = await (await a2aClient(inner.url, { key })).send("hi", { skill: "tools__echo" });
  const outer = await gateway({ agents: { inner: { openapi: `${inner.url}/openapi.json`, auth: { bearer: key } } } });
  expect(outer.logs.filter(({ level }) => level === "warn")).toEqual([]);
  const document = await inner.get("/openapi.json", key);
  const { operationId, parameters } = Object.entries(document.paths).find(([path]) =>
    /^\/admin\/tasks\/\{\w+\}$/.test(path),
  )[1].get;
  const { structuredContent } = await (await mcpClient(`${outer.url}/mcp`)).callTool({
    name: `inner__${operationId}`,
    arguments: { [parameters[0].name]: id },
  });
  expect(structuredContent).toEqual(
    await (await fetch(`${inner.url}/admin/tasks/${id}`, { headers: bearer(key) })).json(),
  );
});
