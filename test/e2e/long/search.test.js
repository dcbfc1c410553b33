import { describe, expect, test } from "vitest";
import { ERAS, mcpClient } from "../../support/clients.js";
import { gateway } from "../../support/gateway.js";
import { mcpStandIn } from "../../support/http.js";
import { modelStandIn } from "../../support/model-server.js";
import { fakeGitHubToken, fakeKey } from "../../support/secrets.js";

const objectOf = (properties = {}) => ({ type: "object", properties });
const tool = (name, description, more) => ({ name, description, inputSchema: objectOf(), ...more });
const huge = objectOf({ body: { type: "string", description: "A long text. ".repeat(5000) } });
const tools = [
  tool("list_issues", "Lists the issues of a repository."),
  tool("get_issue", "Gets one issue of a repository."),
  tool("deleteImage", "Deletes an image.\n\nIt can't be undone."),
  tool("listCoreV1NamespacedPod", "Lists objects of a kind."),
  tool("deploy", `Rolls out a release ${"to all regions ".repeat(20)}`, { inputSchema: huge }),
  tool("report", "Sums up a quarter.", { outputSchema: huge }),
  tool("weather", "Tells the forecast.", { inputSchema: objectOf({ postcode: { type: "string" } }) }),
  tool("invoices", "Handles invoices."),
  tool("pod", "Says hello."),
];

/** The argument `waits` holds a call until `release`. */
const held = [];
const server = await mcpStandIn({
  "tools/list": () => ({ tools }),
  async "tools/call"({ arguments: args }) {
    if (args.waits) await new Promise((release) => held.push(release));
    return { content: [{ type: "text", text: "done" }], isError: args.fails === true };
  },
});
const agents = { api: { mcp: server.url } };
const keys = { ann: fakeKey(), bob: fakeKey(), few: fakeKey() };
const callers = {
  ann: { key: keys.ann, allow: ["*"] },
  bob: { key: keys.bob, allow: ["*"] },
  few: { key: keys.few, allow: ["api/weather"] },
};
const main = await gateway({ agents, callers, anonymous: true });

async function searcher({ url }, { path = "/mcp", ...options } = {}) {
  const client = await mcpClient(`${url}${path}?mode=search`, options);
  const search = async (query, limit) =>
    (await client.callTool({ name: "waybill__search", arguments: { query, limit } })).structuredContent;
  return {
    search,
    names: async (query) => (await search(query)).tools.map(({ name }) => name.replace("api__", "")),
    call: (name, args = {}) =>
      client.callTool({ name: "waybill__call", arguments: { name: `api__${name}`, arguments: args } }),
  };
}

const [ann, bob, few] = await Promise.all(Object.values(keys).map((key) => searcher(main, { key })));

test.each([
  ["namespaced pods", "listCoreV1NamespacedPod"],
  ["remove a picture", "deleteImage"],
  ["get an issue", "get_issue"],
  ["listing issues", "list_issues"],
  ["by postcode", "weather"],
  ["invoces", "invoices"],
])("%j finds %s", async (query, name) => {
  expect((await bob.names(query))[0]).toBe(name);
});

test("only what the caller may use is found or counted, by words or by name", async () => {
  expect(await few.search("the forecast for issues")).toMatchObject({ tools: [{ name: "api__weather" }], total: 1 });
  expect(await few.names("api__pod")).not.toContain("pod");
});

test("arguments beside `arguments` are refused, and not dropped", async () => {
  const client = await mcpClient(`${main.url}/mcp?mode=search`, { key: keys.bob });
  const { isError, content } = await client.callTool({
    name: "waybill__call",
    arguments: { name: "api__pod", args: {} },
  });
  expect([isError, content[0].text]).toEqual([true, expect.stringContaining('in "arguments"')]);
});

describe("a reply", () => {
  test("has schemas for the best three, and one line for the rest", async () => {
    const { tools: found, total } = await bob.search("", 5);
    expect(total).toBe(tools.length);
    expect(found.map(({ inputSchema }) => inputSchema !== undefined)).toEqual([true, true, true, false, false]);
    expect(found[4]).toEqual({ name: "api__deploy", description: expect.stringMatching(/^Rolls out.{150}…$/) });
  });

  test("leaves out a huge schema, which a search for the tool's name then gives", async () => {
    const best = async (query) => (await bob.search(query)).tools[0];
    expect(Object.keys(await best("roll out a release"))).toEqual(["name", "description"]);
    expect(await best("sum up the quarter")).toEqual({ ...tools[5], name: "api__report", outputSchema: undefined });
    expect((await best("api__deploy")).inputSchema).toEqual(huge);
    expect((await best("report")).outputSchema).toEqual(huge);
  });

  test("begins with the tool that the query names, at either address", async () => {
    const direct = await searcher(main, { key: keys.bob, path: "/agents/api/mcp" });
    for (const { name } of tools) {
      expect([(await bob.names(`api__${name}`))[0], (await direct.search(name)).tools[0].name]).toEqual([name, name]);
    }
  });
});

describe("a lesson", () => {
  test.each(ERAS)("of a %s client serves its caller, and no other", async (era) => {
    const client = await searcher(main, { key: keys.ann, era });
    const query = era === "modern" ? "quagga" : "dugong";
    const before = await bob.search(query);
    expect(await client.names(query)).not.toContain("weather");
    await client.names("api__weather");
    await client.call("weather");
    expect((await ann.names(query))[0]).toBe("weather");
    expect(await bob.search(query)).toEqual(before);
  });

  test("outweighs the cards when its query comes again", async () => {
    expect((await ann.names("handle the late invoices"))[0]).toBe("invoices");
    await ann.call("get_issue");
    expect((await ann.names("handle the late invoices"))[0]).toBe("get_issue");
  });

  test("is taught by the latest search, to the first call that succeeds", async () => {
    await ann.names("zebu");
    await ann.names("yak");
    await ann.call("invoices", { fails: true });
    await ann.call("pod");
    await ann.call("weather");
    expect([await ann.names("zebu"), await ann.names("yak")]).toEqual([[], ["pod"]]);
  });

  test("passes from a tool that the search did not find to one that it did", async () => {
    await ann.names("remove the zorro picture");
    await ann.call("weather");
    await ann.call("deleteImage");
    await ann.call("weather");
    expect(await ann.names("zorro")).toEqual(["deleteImage"]);
  });

  test("is not taken from a search that was made while the call ran", async () => {
    await ann.names("emu");
    const slow = ann.call("pod", { waits: true });
    await expect.poll(() => held.length, { timeout: 10_000 }).toBe(1);
    await ann.names("gnu");
    held.pop()();
    await slow;
    await ann.call("weather");
    expect([await ann.names("emu"), await ann.names("gnu")]).toEqual([["pod"], ["weather"]]);
  });

  test("is dropped if it holds a secret, or the caller's own key", async () => {
    for (const secret of [fakeGitHubToken(), keys.ann]) {
      await ann.names("zebu");
      await ann.names(`kudu ${secret}`);
      await ann.call("pod");
      expect([await ann.names("kudu"), await ann.names("zebu")]).toEqual([[], []]);
    }
  });

  test("is cut at 300 characters, and gives way to twelve later ones", async () => {
    const teach = async (query) => (await few.names(query)) && few.call("weather");
    await teach(`ibex ${"the ".repeat(80)} lynx`);
    expect([await few.names("ibex"), await few.names("lynx")]).toEqual([["weather"], []]);
    for (let count = 0; count < 12; count++) await teach(`kiwi ${count}`);
    expect([await few.names("ibex"), await few.names("kiwi")]).toEqual([[], ["weather"]]);
  });

  test("is not taught by anonymous callers", async () => {
    const anyone = await searcher(main);
    await anyone.names("zebu");
    expect((await anyone.call("pod")).isError).toBeFalsy();
    expect(await anyone.names("zebu")).toEqual([]);
  });

  test("is taught by the local operator, and survives a restart", async () => {
    const local = await gateway({ agents });
    const before = await searcher(local);
    await before.names("zebu");
    await before.call("pod");
    await local.restart();
    expect(await (await searcher(local)).names("zebu")).toEqual(["pod"]);
  });
});

test("embeddings find what shares no word, see no secret, and leave it to words when they fail", async () => {
  let isDown = false;
  // A stand-in for meaning: one dimension for a topic, and one for all else.
  const embed = (text) => (isDown ? new Promise(() => {}) : /forecast|Regen/.test(text) ? [1, 0] : [0, 1]);
  const model = await modelStandIn([], { embed });
  const routing = { embeddings: { ...model.endpoint, timeout: "500ms" } };
  const client = await searcher(await gateway({ agents, callers, routing }), { key: keys.ann });
  const token = fakeGitHubToken();
  const best = async (query) => (await client.names(query))[0];
  await expect.poll(() => best(`Regen ${token} ${keys.ann}`), { timeout: 20_000 }).toBe("weather");
  expect(JSON.stringify(model.embeddings)).not.toMatch(new RegExp(`${token}|${keys.ann}`));
  expect(await best("namespaced pods")).toBe("listCoreV1NamespacedPod");
  isDown = true;
  expect(await best("Regen, invoices")).toBe("invoices");
});
