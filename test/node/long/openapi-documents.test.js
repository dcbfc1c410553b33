import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { scratchFolder } from "../../support/cleanup.js";
import { mcpClient } from "../../support/clients.js";
import { gateway } from "../../support/gateway.js";
import { postJson } from "../../support/http.js";
import { body, documentOf, httpApi, parameter, string } from "../../support/http-api.js";
import { fakeKey } from "../../support/secrets.js";

const api = await httpApi();
const taking = ($ref) => ({ requestBody: body("application/json", { $ref }) });

/** A gateway for the document `api/shop.yaml`, among other files. */
async function serve(content, { files, ...agent } = {}) {
  const directory = scratchFolder();
  const write = (path, text) => {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), typeof text === "string" || Buffer.isBuffer(text) ? text : stringify(text));
  };
  for (const [path, text] of Object.entries({ "api/shop.yaml": content, ...files })) write(path, text);
  const front = await gateway(
    { agents: { shop: { openapi: "api/shop.yaml", baseUrl: api.url, ...agent } } },
    { directory },
  );
  const mcp = await mcpClient(`${front.url}/agents/shop/mcp`).catch(() => undefined);
  const tools = async () => Object.fromEntries((await mcp.listTools()).tools.map((tool) => [tool.name, tool]));
  return { ...front, write, mcp, tools, warnings: () => front.logs.map(({ message }) => message).join("\n") };
}

test("Swagger 2 has its formats of lists, its forms and its own server, which a file may name", async () => {
  const list = { type: "array", items: string };
  const { mcp } = await serve(
    {
      swagger: 2,
      host: new URL(api.url).host,
      schemes: ["http"],
      basePath: "/v1",
      consumes: ["application/x-www-form-urlencoded"],
      parameters: { ids: { name: "ids", in: "query", ...list, collectionFormat: "pipes" } },
      paths: {
        "/a": {
          parameters: [{ $ref: "#/parameters/ids" }],
          post: { parameters: [{ name: "tags", in: "formData", ...list }] },
        },
      },
    },
    { baseUrl: undefined },
  );
  await mcp.callTool({ name: "post_a", arguments: { ids: ["1", "2"], body: { tags: ["x", "y"] } } });
  expect([api.last().url, String(api.last().body)]).toEqual(["/v1/a?ids=1%7C2", "tags=x,y"]);
});

test("references lead through files beside the document, in circles too, and never out of its folder", async () => {
  const paths = documentOf({
    "POST /pets": taking("./schemas/pet.yaml"),
    ...Object.fromEntries(
      ["../secret.yaml", "..%2Fsecret.yaml", "/etc/hostname", `${api.url}/schema.json`].map((ref, at) => [
        `POST /out${at}`,
        taking(ref),
      ]),
    ),
  }).paths;
  const before = api.requests.length;
  const { tools, warnings } = await serve(
    documentOf({}, { paths: { ...paths, "/owners": { $ref: "paths/owners.json" } } }),
    {
      files: {
        "secret.yaml": string,
        "api/paths/owners.json": JSON.stringify({ post: taking("../schemas/people.yaml#/Owner") }),
        "api/schemas/pet.yaml": { type: "object", properties: { owner: { $ref: "people.yaml#/Owner" } } },
        "api/schemas/people.yaml": {
          Owner: { type: "object", nullable: true, properties: { pet: { $ref: "pet.yaml" } } },
        },
      },
    },
  );
  const listed = await tools();
  expect([Object.keys(listed), api.requests.length]).toEqual([["post_pets", "post_owners"], before]);
  expect(listed.post_pets.inputSchema.$defs).toEqual({
    Owner: { type: ["object", "null"], properties: { pet: { $ref: "#/$defs/pet" } } },
    pet: { type: "object", properties: { owner: { $ref: "#/$defs/Owner" } } },
  });
  expect(warnings().match(/outside of the document's folder/g)).toHaveLength(4);
});

test("an operation that can't be served is withheld alone, with the reason", async () => {
  const { tools, warnings } = await serve(
    documentOf(
      {
        "GET /good": { responses: { 200: { $ref: "#/nowhere" } } },
        "POST /lost": taking("#/components/schemas/None"),
        "POST /loop": taking("#/components/schemas/Loop"),
        "GET /style": { parameters: [parameter("header", "a", string, { style: "form" })] },
        "GET /search": taking("#/info"),
        "GET /../up": {},
        "POST /mixed": { requestBody: body("multipart/mixed", {}) },
      },
      { components: { schemas: { Loop: { $ref: "#/components/schemas/Loop" } } } },
    ),
  );
  expect(Object.keys(await tools())).toEqual(["get_good"]);
  expect(warnings()).toMatch(
    /leads nowhere.*only to itself.*style form.*GET can't have.*out of the API.*multipart\/mixed/s,
  );
});

test("ids that are missing, repeated or too long make names that every model takes", async () => {
  const long = "x".repeat(200);
  const ids = ["same", "same", undefined, `${long}1`, `${long}2`, "find pet/by.id", "get_2"];
  const { tools, mcp } = await serve(
    documentOf(Object.fromEntries(ids.map((operationId, at) => [`GET /${at}`, { operationId }]))),
  );
  const names = Object.keys(await tools());
  expect(names.filter((name) => /^[\w-]{1,64}$/.test(name))).toHaveLength(ids.length);
  for (const [at, name] of names.entries()) {
    await mcp.callTool({ name, arguments: {} });
    expect(api.last().url).toBe(`/${at}`);
  }
});

test("a document reads the same however it was saved, and its numbers keep their digits", async () => {
  const text = (write) =>
    write(
      documentOf({ "GET /a": { summary: "Größe", parameters: [parameter("query", "id", { enum: [7777] })] } }),
    ).replace("7777", "1234567890123456789");
  const saved = [text(stringify), text(JSON.stringify)].flatMap((one) => [
    `\ufeff${one.replaceAll("\n", "\r\n")}`,
    Buffer.from(`\ufeff${one}`, "utf16le"),
  ]);
  for (const content of saved) {
    const { url } = await serve(content);
    const reply = await postJson(
      `${url}/mcp`,
      { jsonrpc: "2.0", id: 1, method: "tools/list" },
      { accept: "application/json, text/event-stream" },
    );
    expect(await reply.text()).toMatch(/Größe.*"enum":\[1234567890123456789\]/);
  }
});

const bomb = Array.from({ length: 30 }, (_, at) => `x-${at + 1}: &a${at + 1} { allOf: [*a${at}, *a${at}] }`).join("\n");

test.each([
  ["a web page", "<!doctype html><title>Docs</title>", "it is a web page"],
  ["JSON that is cut off", '{"openapi": "3.1.0", "paths": {', "not valid JSON"],
  ["YAML with a tab", "openapi: 3.1.0\ninfo:\n\ttitle: Shop", "not valid YAML at line 3: tab"],
  ["another kind of file", "name: shop", "neither `openapi: 3.x` nor"],
  [
    "aliases without end",
    `openapi: 3.1.0\nx-0: &a0 {}\n${bomb}\npaths: { /a: { get: { parameters: [{ in: query, name: a, schema: *a30 }] } } }`,
    "values",
  ],
])("%s leaves the agent down, with the cause", async (_, content, cause) => {
  expect((await serve(content)).warnings()).toContain(cause);
});

test("tags select, and a change to any of its files is seen", async () => {
  const document = documentOf({ "POST /a": { tags: ["Pets"], ...taking("a.yaml") }, "GET /b": { tags: ["admin"] } });
  const { tools, write, warnings } = await serve(document, {
    files: { "api/a.yaml": string },
    tags: ["Pets", "pest"],
    health: { interval: "50ms" },
  });
  expect([Object.keys(await tools()), warnings()]).toEqual([["post_a"], expect.stringContaining("Did you mean Pets?")]);
  write("api/a.yaml", { type: "integer" });
  await expect.poll(async () => (await tools()).post_a.inputSchema.properties.body.type).toBe("integer");
});

test("a document at a URL can't send calls or credentials to another host, and is asked for again only if it changed", async () => {
  const token = fakeKey();
  const away = documentOf({ "GET /a": {} }, { servers: [{ url: "https://api.example/v1" }] });
  const guarded = (response, { headers }) => {
    if (headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end();
    response
      .writeHead(headers["if-none-match"] ? 304 : 200, { etag: '"1"' })
      .end(JSON.stringify(documentOf({ "GET /a": {} })));
  };
  const host = await httpApi({ "/away.json": away }, { "/guarded.json": guarded });
  const agent = (path) => ({ openapi: host.url + path, auth: { bearer: token }, health: { interval: "50ms" } });
  const { url, logs } = await gateway({ agents: { away: agent("/away.json"), guarded: agent("/guarded.json") } });
  expect(JSON.stringify(logs)).toContain("set baseUrl: https://api.example/v1");
  expect(JSON.stringify(host.reads)).not.toContain(token);
  await expect
    .poll(() => host.requests.some(({ headers }) => headers["if-none-match"] && headers.authorization))
    .toBe(true);
  expect((await (await mcpClient(`${url}/mcp`)).listTools()).tools.map(({ name }) => name)).toEqual(["guarded__get_a"]);
});

test("a discriminator is told in words, since JSON Schema has none", async () => {
  const cat = "#/components/schemas/Cat";
  const pet = { oneOf: [{ $ref: cat }], discriminator: { propertyName: "type", mapping: { cat } } };
  const document = documentOf(
    { "POST /pets": { requestBody: body("application/json", pet) } },
    { components: { schemas: { Cat: { type: "object" } } } },
  );
  const { post_pets } = await (await serve(document)).tools();
  expect(post_pets.inputSchema.properties.body.description).toBe('Set type to its kind: "cat" for Cat.');
});
