import { describe, expect, test } from "vitest";
import { adminOf } from "../../support/admin.js";
import { a2aClient, bearer, ERAS, mcpClient, message } from "../../support/clients.js";
import { gateway } from "../../support/gateway.js";
import { postJson } from "../../support/http.js";
import { body, documentOf, httpApi, parameter, string } from "../../support/http-api.js";
import { credentialsOf } from "../../support/keyed.js";
import { mcpServer } from "../../support/mcp-server.js";
import { identityProvider, person } from "../../support/people.js";
import { fakeKey } from "../../support/secrets.js";

const PATIENT = { timeout: 10_000 };
const BYTES = Buffer.from([0, 255, 13, 10, 137]);
const BIG = "1234567890123456789";
const [token, tenantKey] = [fakeKey(), fakeKey()];
const keys = { ann: fakeKey(), root: fakeKey() };
const object = (properties, more) => ({ type: "object", properties, ...more });
const file = { type: "string", format: "binary" };
const named = (operationId, more) => ({ operationId, ...more });
const secured = (operationId, scheme) => named(operationId, { security: [{ [scheme]: [] }] });
const json = (response, status, text, headers) =>
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(text);

const elsewhere = await httpApi();
const document = documentOf(
  {
    "GET /items/{id}": named("items/get", {
      parameters: [
        parameter("query", "id"),
        parameter("path", "id"),
        parameter("header", "Host"),
        parameter("header", "x-key"),
      ],
    }),
    "DELETE /items/{id}": named("remove"),
    "GET /items": named("list", {
      security: [{ query: [] }],
      parameters: [parameter("query", "page", { type: "integer" }), parameter("query", "key")],
    }),
    "POST /items": named("create", { requestBody: body("application/json", { $ref: "#/components/schemas/Item" }) }),
    "POST /form": named("form", {
      requestBody: body("application/x-www-form-urlencoded", object({}), {
        encoding: { deep: { style: "deepObject" } },
      }),
    }),
    "POST /upload": named("upload", {
      requestBody: body("multipart/form-data", object({ files: { type: "array", items: file }, about: object({}) })),
    }),
    "PUT /raw": named("raw", { requestBody: body("image/png", file) }),
    "GET /report": named("report"),
    "GET /latin": named("latin"),
    "GET /items/all": named("closed"),
    "GET /value": named("value", {
      parameters: [
        parameter("query", "key"),
        parameter("query", "n", { anyOf: [{ type: "integer" }, { type: "null" }] }),
      ],
    }),
    "GET /any": named("any", { security: [{ cookie: [] }, { basic: [] }, { token: [] }, {}] }),
    "GET /moved": named("moved", { servers: [{ url: elsewhere.url }] }),
    "GET /missing": named("missing"),
    "PUT /flaky": named("put"),
    "POST /flaky": named("post"),
    "GET /tenant": named("tenant", {
      parameters: ["tenant", "access_token", "q"].map((name) => parameter("query", name, string, { required: true })),
    }),
    ...Object.fromEntries(["header", "query", "cookie", "basic"].map((name) => [`GET /${name}`, secured(name, name)])),
  },
  {
    servers: [{ url: `${elsewhere.url}/v1` }],
    components: {
      schemas: {
        Item: object(
          {
            id: { type: "integer", readOnly: true },
            parts: { type: "array", items: { $ref: "#/components/schemas/Item" } },
          },
          { required: ["id"] },
        ),
      },
      securitySchemes: {
        header: { type: "apiKey", in: "header", name: "X-Key" },
        query: { type: "apiKey", in: "query", name: "key" },
        cookie: { type: "apiKey", in: "cookie", name: "sid" },
        basic: { type: "http", scheme: "basic" },
        token: { type: "apiKey", in: "header", name: "Authorization" },
      },
    },
  },
);
const docs = await httpApi({ "/shop.json": document });
const api = await httpApi(
  { "/own.json": structuredClone(document) },
  {
    "/v2/items": (response, { method, body }) =>
      method === "POST"
        ? json(response, 201, body)
        : json(response, 200, "[1]", { link: `<${api.url}/v2/items?page=2&key=${token}>; rel="next"` }),
    "/v2/report": (response) =>
      response
        .writeHead(200, { "content-type": "application/pdf", "content-disposition": 'attachment; filename="../r.pdf"' })
        .end(BYTES),
    "/v2/latin": (response) =>
      response.writeHead(200, { "content-type": "text/plain; charset=windows-1252" }).end(Buffer.from([0xe9, 0x80])),
    "/v2/moved": (response) => response.writeHead(302, { location: `${elsewhere.url}/file` }).end(),
    "/v2/missing": (response) => json(response, 404, '{"detail":"No such item."}'),
    "/v2/flaky": (response) =>
      api.requests.filter(({ url }) => url === "/v2/flaky").length % 2
        ? json(response, 502, "{}")
        : json(response, 200, "{}"),
  },
);
const client = { clientId: "shop", clientSecret: fakeKey() };
const idp = await identityProvider(undefined, {
  clients: [
    {
      client_id: client.clientId,
      client_secret: client.clientSecret,
      application_type: "native",
      redirect_uris: ["http://127.0.0.1/account/connect/signed/callback"],
    },
  ],
});
const tools = await mcpServer();
const shop = { openapi: `${docs.url}/shop.json`, baseUrl: `${api.url}/v2` };
const signIn = {
  grant: "user",
  ...client,
  authorizationUrl: `${idp.url}/auth`,
  tokenUrl: `${idp.url}/token`,
  issuer: idp.url,
  scopes: "read",
};
const front = await gateway({
  agents: {
    shop: {
      ...shop,
      auth: { bearer: token },
      exclude: "closed",
      onFailure: { retries: 1, backoff: "1ms" },
      perSkill: { tenant: { fixed: { tenant: "acme", access_token: tenantKey } } },
    },
    own: { openapi: `${api.url}/own.json`, methods: "get", pin: true, health: { interval: "200ms" } },
    mine: { ...shop, auth: { userKey: {} }, include: ["header", "any"] },
    worded: { ...shop, auth: { bearer: `Token ${token}` }, include: "any" },
    signed: { ...shop, auth: signIn, include: "list" },
    tools: { mcp: tools.url, perSkill: { echo: { fixed: { text: "always" } }, add: { fixed: { aa: 1 } } } },
    slips: {
      ...shop,
      include: ["tenant", "value", "report"],
      rename: { tenant: "customer" },
      perSkill: { tenant: { fixed: { tenant: "acme" } }, valeu: { fixed: { key: "a" } } },
    },
  },
  callers: { ann: { key: keys.ann, allow: "*" }, root: { key: keys.root, admin: true, allow: "*" } },
  policies: [{ name: "keep", when: "tool.destructive && tool.idempotent && has(arguments.id)", then: "deny" }],
});
const { url } = front;
const [mcp, a2a] = [await mcpClient(`${url}/mcp`, { key: keys.ann }), await a2aClient(url, { key: keys.ann })];
const call = (name, args = {}) => mcp.callTool({ name: name.includes("__") ? name : `shop__${name}`, arguments: args });
const textOf = ({ content }) => content.map(({ text }) => text).join("\n");
const namesAt = async (agent) => (await mcp.listTools()).tools.flatMap(({ name }) => name.split(`${agent}__`)[1] ?? []);

describe("tools", () => {
  test.each(ERAS)("a %s client gets arguments by name, hints by method, and no credential among them", async (era) => {
    const { tools } = await (await mcpClient(`${url}/agents/shop/mcp`, { era, key: keys.ann })).listTools();
    const [get, create] = ["items_get", "create"].map((name) => tools.find((tool) => tool.name === name));
    expect(get).toMatchObject({ annotations: { readOnlyHint: true }, inputSchema: { required: ["id"] } });
    expect(Object.keys(get.inputSchema.properties)).toEqual(["id", "id_query"]);
    const item = object({ parts: { type: "array", items: { $ref: "#/$defs/Item" } } }, { required: [] });
    expect(create.inputSchema).toMatchObject({ properties: { body: item }, $defs: { Item: item } });
    expect(create.inputSchema.$defs.Item.properties).not.toHaveProperty("id");
  });

  test("no card shows where the API is", async () => {
    const card = JSON.stringify(await front.get("/agents/own/.well-known/agent-card.json", keys.ann));
    expect([card.includes("items/get"), card.includes(api.url)]).toEqual([true, false]);
  });

  test("a policy reads the hints", async () => {
    const before = api.requests.length;
    expect(textOf(await call("remove", { id: "7" }))).toContain("The rule keep denies");
    expect(api.requests.length).toBe(before);
  });

  test.each([
    [{ id: ".." }, "in the path"],
    [{ id: "7", id_qeury: "8" }, "Did you mean id_query?"],
    [{ id: 7 }, "/id"],
    [{}, "It needs id"],
    [{ id: "all" }, "GET /items/all"],
  ])("%j is refused, and nothing is sent", async (args, words) => {
    const before = api.requests.length;
    const result = await call("items_get", args);
    expect([result.isError, textOf(result), api.requests.length]).toEqual([
      true,
      expect.stringContaining(words),
      before,
    ]);
  });
});

describe("requests", () => {
  test("an optional value of the wrong type is told its own type, and a word is no file", async () => {
    expect(textOf(await call("value", { n: "5" }))).toContain('Expected "integer"');
    expect(textOf(await call("raw", { body: "README" }))).toContain("takes a file");
  });

  test("a value stays in its place", async () => {
    await call("items_get", { id: "../a?b#c", id_query: "x&key=y\n" });
    expect(api.last().url).toBe("/v2/items/..%2Fa%3Fb%23c?id=x%26key%3Dy%0A");
  });

  test("JSON keeps its digits both ways, for an A2A caller", async () => {
    const params = { message: message([{ data: { body: { n: "BIG" } } }], { skill: "shop__create" }) };
    const request = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "SendMessage", params }).replace('"BIG"', BIG);
    const reply = await (await postJson(`${url}/a2a`, request, bearer(keys.ann))).text();
    expect([String(api.last().body), reply]).toEqual([`{"n":${BIG}}`, expect.stringContaining(`"data":{"n":${BIG}}`)]);
  });

  test("a form nests as its encoding says", async () => {
    await call("form", { body: { tag: ["a", "b c"], deep: { items: [{ n: 1 }] } } });
    expect([...new URLSearchParams(String(api.last().body))]).toEqual([
      ["tag", "a"],
      ["tag", "b c"],
      ["deep[items][0][n]", "1"],
    ]);
  });

  test("files go as bytes, in a multipart body and alone", async () => {
    await call("upload", {
      body: { files: [BYTES.toString("base64"), "data:text/csv;name=a.csv,a,b\n"], about: { n: 1 } },
    });
    const form = await new Response(api.last().body, {
      headers: { "content-type": api.last().headers["content-type"] },
    }).formData();
    const files = form.getAll("files").map(async (one) => [one.name, one.type, Buffer.from(await one.arrayBuffer())]);
    expect([...(await Promise.all(files)), form.get("about")]).toEqual([
      ["files", "application/octet-stream", BYTES],
      ["a.csv", "text/csv", Buffer.from("a,b\n")],
      '{"n":1}',
    ]);
    await call("raw", { body: BYTES.toString("base64") });
    expect(api.last()).toMatchObject({ method: "PUT", body: BYTES, headers: { "content-type": "image/png" } });
  });

  test("the configured origin wins over the document's servers, and a redirect away from it is only told", async () => {
    expect(textOf(await call("moved"))).toBe(`HTTP 302\nlocation: ${elsewhere.url}/file`);
    await call("own__report");
    expect([api.last().url, await namesAt("own"), elsewhere.requests]).toEqual([
      "/v1/report",
      expect.not.arrayContaining(["moved", "create"]),
      [],
    ]);
  });

  test("only what is idempotent is sent again after a server's failure, and nothing after a 404", async () => {
    const before = api.requests.length;
    const failed = [await call("put"), await call("post"), await call("missing")].map(({ isError }) => isError);
    expect(failed).toEqual([undefined, true, true]);
    expect(api.requests.slice(before).map(({ method }) => method)).toEqual(["PUT", "PUT", "POST", "GET"]);
  });
});

describe("replies", () => {
  test("an error has its status and its body", async () => {
    const result = await call("missing");
    expect([result.isError, textOf(result)]).toEqual([true, 'shop answered HTTP 404.\n{"detail":"No such item."}']);
  });

  test("a text is read in its charset", async () => {
    expect(textOf(await call("latin"))).toBe("é€");
  });

  test("a file comes as a file", async () => {
    const task = await a2a.send([{ data: {} }], { skill: "shop__report" });
    expect(task.artifacts[0].parts).toEqual([
      { raw: BYTES.toString("base64"), mediaType: "application/pdf", filename: "r.pdf" },
    ]);
    expect((await call("report")).content[0].resource.blob).toBe(BYTES.toString("base64"));
  });

  test("the link to the next page is kept, without the key", async () => {
    const text = textOf(await call("list"));
    expect(text).toMatch(/^\[1\]\nHTTP 200\nlink: <\S+page=2.*rel="next"\n.*same arguments but \{"page":2\}/);
    expect(text).not.toContain(token);
  });
});

describe("credentials", () => {
  test.each([
    ["header", { headers: { "x-key": token } }],
    ["query", { url: `/v2/query?key=${token}` }],
    ["cookie", { headers: { cookie: `sid=${token}` } }],
    ["basic", { headers: { authorization: `Basic ${btoa(`${token}:`)}` } }],
  ])("the bearer goes where the scheme %s says, and nowhere else", async (name, expected) => {
    await call(name);
    expect(api.last()).toMatchObject(expected);
    expect(JSON.stringify(api.last())).not.toContain("Bearer");
  });

  test("a query's name is a credential only where its scheme applies", async () => {
    expect(textOf(await call("list", { key: "mine" }))).toContain('There is no argument "key"');
    await call("value", { key: "colour" });
    expect(api.last().url).toBe("/v2/value?key=colour");
  });

  test("among several schemes, the key's own shape picks one in a header", async () => {
    const key = fakeKey();
    const ways = [
      [key, `Bearer ${key}`],
      [`ann:${key}`, `Basic ${btoa(`ann:${key}`)}`],
    ];
    for (const [given, sent] of ways) {
      await credentialsOf(url, keys.ann).put("mine", given);
      await call("mine__any");
      expect([api.last().headers.authorization, api.last().headers.cookie]).toEqual([sent, undefined]);
    }
    await call("worded__any");
    expect(api.last().headers.authorization).toBe(`Token ${token}`);
  });

  test("the document's host gets none", () => {
    expect(docs.reads.length).toBeGreaterThan(0);
    expect(JSON.stringify(docs.reads)).not.toContain(token);
  });

  test("a person's own key goes where the scheme says", async () => {
    const key = fakeKey();
    await credentialsOf(url, keys.ann).put("mine", key);
    await call("mine__header");
    expect([api.last().headers["x-key"], api.last().headers.authorization]).toEqual([key, undefined]);
  });

  test("a person signs in at the endpoints that are configured", async () => {
    const ann = person("ann");
    await ann.press(await ann.visit(`${url}/account`), "Sign in with the key", { key: keys.ann });
    expect((await ann.go(`${url}/account/connect/signed`)).text).toContain("Connected to signed");
    expect(await call("signed__list")).not.toHaveProperty("isError");
    expect((await idp.verify(api.last().headers.authorization.slice("Bearer ".length))).sub).toBe("ann");
  });
});

describe("fixed arguments", () => {
  test("are hidden and filled in over the caller's, and a secret among them stays out of the handle", async () => {
    const { inputSchema } = (await mcp.listTools()).tools.find(({ name }) => name === "shop__tenant");
    expect([Object.keys(inputSchema.properties), inputSchema.required]).toEqual([["q"], ["q"]]);
    const task = await a2a.send([{ data: { q: "x", tenant: "other" } }], { skill: "shop__tenant" });
    expect(api.last().url).toContain(`?tenant=acme&access_token=${tenantKey}&q=x`);
    const { trail } = (await adminOf(url, keys.root)("GET", `/tasks/${task.id}`)).body;
    expect(trail[0].seal).toMatchObject({ faults: [], payload: { parts: [{ data: { q: "x", tenant: "acme" } }] } });
    expect(JSON.stringify(trail)).not.toContain(tenantKey);
  });

  test("under a skill's old or misspelled name, they withhold that skill", async () => {
    expect(await namesAt("slips")).toEqual(["report"]);
  });

  test("work for an MCP server's tool, and a misspelled one withholds it", async () => {
    expect(textOf(await call("tools__echo", { text: "mine" }))).toBe("always");
    const names = await namesAt("tools");
    expect([names.includes("echo"), names.includes("add")]).toEqual([true, false]);
  });
});

test("an operation that moves to another path is drift, which a pin withholds", async () => {
  const { paths } = api.files["/own.json"];
  paths["/admin/report"] = paths["/report"];
  delete paths["/report"];
  await expect.poll(() => namesAt("own"), PATIENT).not.toContain("report");
  const drift = async () => JSON.stringify((await adminOf(url, keys.root)("GET", "/drift")).body);
  await expect.poll(drift, PATIENT).toContain("/operation/path");
  expect(await namesAt("own")).toContain("list");
});
