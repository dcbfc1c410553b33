import { describe, expect, test } from "vitest";
import { a2aClient, bearer, ERAS, mcpClient, textOf } from "../../support/clients.js";
import { gateway } from "../../support/gateway.js";
import { postJson } from "../../support/http.js";
import { bytesOf, givingServer, pagesFrom, read, taskIdOf, text, textFrom } from "../../support/large-results.js";
import { mcpApp, mcpHost, PAGE } from "../../support/mcp-app.js";
import { allOf, legacyWire, modernWire, TASKS } from "../../support/mcp-wire.js";
import { NO_WAY_OUT } from "../../support/office.js";
import { peerStandIn } from "../../support/peer.js";
import { fakeKey } from "../../support/secrets.js";
import { eventually } from "../../support/tool-tasks.js";

const SIZE = 4000;
const LOG = "a line with é, 語 and 😀\n".repeat(800);
const rows = Array.from({ length: 400 }, (_, id) => ({ id, name: `row ${id}`, tags: ["a", "b"] }));
const image = (length) => ({ type: "image", mimeType: "image/png", data: "AAAA".repeat(length) });
const SECRET = `ghp_${fakeKey().replace(/[\W_]/g, "").padEnd(36, "x7Q").slice(0, 36)}`;
const RESULTS = {
  small: { content: [text("small")] },
  log: { content: [text(LOG)] },
  rows: { content: [text("Found 400.")], structuredContent: { rows } },
  json: { content: [text(JSON.stringify({ total: 400, rows }, null, 2))] },
  failure: { content: [text(LOG)], isError: true },
  pictures: { content: [text(LOG), image(50), image(5000)] },
  file: { content: [image(5000)] },
  spring: { content: [text("A page.")], structuredContent: { content: rows } },
  secret: { content: [text(`${LOG}the token is ${SECRET}`)] },
};
const give = (client, name, tool = "big__give") => client.callTool({ name: tool, arguments: { name } });
const toolsOf = async (client) => Object.fromEntries((await client.listTools()).tools.map((tool) => [tool.name, tool]));

test("previews, through both official clients", async () => {
  const server = await givingServer(RESULTS);
  const [key, other] = [fakeKey(), fakeKey()];
  const waybill = await gateway({
    callers: { ann: { key, allow: "*" }, bob: { key: other, allow: "*" } },
    agents: {
      big: { mcp: server.url, preview: "4kB" },
      plain: { mcp: server.url },
      pool: { pool: ["plain"], preview: SIZE },
    },
  });
  let taskId;
  for (const era of ERAS) {
    const at = (path, as = key) => mcpClient(waybill.url + path, { era, key: as });
    const client = await at("/mcp");

    // The setting counts for its agent alone, and the address wins over it.
    const tools = await toolsOf(client);
    expect([tools.big__typed.outputSchema, tools.plain__typed.outputSchema?.type]).toEqual([undefined, "object"]);
    expect(tools.waybill__read.annotations.readOnlyHint).toBe(true);
    expect((await give(client, "small")).content).toEqual(RESULTS.small.content);
    expect((await give(client, "log", "plain__give")).content).toEqual(RESULTS.log.content);
    expect(bytesOf(await give(client, "log", "pool__give"))).toBeLessThanOrEqual(SIZE);
    const off = await at("/mcp?preview=off");
    expect(await toolsOf(off)).not.toHaveProperty("waybill__read");
    expect((await toolsOf(off)).big__typed.outputSchema.type).toBe("object");
    expect((await give(off, "rows", "big__typed")).structuredContent).toEqual({ rows });
    expect(await toolsOf(await at("/agents/plain/mcp"))).not.toHaveProperty("waybill__read");
    const own = await at("/agents/plain/mcp?preview=2kB");
    expect(await toolsOf(own)).toHaveProperty("waybill__read");
    expect(bytesOf(await give(own, "rows", "typed"))).toBeLessThanOrEqual(2000);

    // Text.
    const log = await give(client, "log");
    taskId = taskIdOf(log);
    expect(bytesOf(log)).toBeLessThanOrEqual(SIZE);
    expect(log.content[0].text).toMatch(/only a part.*\n.*in 800 lines/);
    expect(log.content[0].text).toContain(taskId);
    expect(log.content[1].text + (await textFrom(client, log._meta["waybill/preview"].next, SIZE))).toBe(LOG);
    const { uri } = log.content.at(-1);
    expect(client.getServerCapabilities().resources).toBeDefined();
    expect(JSON.parse((await client.readResource({ uri })).contents[0].text).content).toEqual(RESULTS.log.content);
    const again = await client.callTool({ name: "waybill__task_status", arguments: { taskId } });
    expect(again.content).toEqual(log.content);
    const failure = await give(client, "failure");
    expect([failure.isError, bytesOf(failure) <= SIZE]).toEqual([true, true]);

    // JSON, as structured content and as text.
    for (const [name, tool, pointer] of [
      ["rows", "big__typed", "/structuredContent/rows"],
      ["json", "big__give", "/content/0/text/rows"],
    ]) {
      const preview = await give(client, name, tool);
      const taskId = taskIdOf(preview);
      expect(preview.content[0].text).toContain('"rows": [400 items, the first: {"id": number, "name": string');
      const pages = await pagesFrom(client, { taskId, pointer }, SIZE);
      expect(pages.flatMap(({ data }) => JSON.parse(data))).toEqual(rows);
      expect((await read(client, { taskId, pointer: "/rows/7/name" })).content[0].text).toBe("row 7");
      for (const [wrong, words] of [
        [{ pointer: `${pointer}/7/title` }, 'The keys there are "id", "name", "tags"'],
        [{ pointer: `${pointer}/length` }, "an array of 400 items"],
        [{ pointer: "rows" }, "begins with /"],
        [{ pointer, offset: 401 }, "There are 400 items"],
      ]) {
        const refused = await read(client, { taskId, ...wrong });
        expect([refused.isError, refused.content[0].text]).toEqual([true, expect.stringContaining(words)]);
      }
    }

    // An image comes along if it fits, and else on request.
    const pictures = await give(client, "pictures");
    expect(pictures.content.filter(({ type }) => type === "image")).toEqual([image(50)]);
    expect(pictures.content[0].text).toContain('/content/2: image "image/png" of 20 kB');
    expect((await read(client, { taskId: taskIdOf(pictures), pointer: "/content/2" })).content).toEqual([image(5000)]);

    // Search mode.
    const searching = await at("/mcp?mode=search&preview=4kB");
    const call = (name, args) => searching.callTool({ name: "waybill__call", arguments: { name, arguments: args } });
    const found = await searching.callTool({ name: "waybill__search", arguments: { query: "typed" } });
    expect(JSON.stringify(found)).toMatch(/^(?!.*outputSchema).*plain__typed/);
    const wrapped = { taskId: taskIdOf(await call("plain__typed", { name: "rows" })), pointer: "/rows/1/id" };
    expect((await call("waybill__read", wrapped)).content[0].text).toBe("1");

    // A secret stays stripped, and a result that is being read is still its owner's alone.
    const secret = await textFrom(client, { taskId: taskIdOf(await give(client, "secret")) }, SIZE);
    expect([secret.includes("the token is "), secret.includes(SECRET)]).toEqual([true, false]);
    const stranger = await at("/mcp", other);
    expect((await read(stranger, { taskId })).content).toEqual([text(expect.stringContaining("no such task"))]);
    await expect(stranger.readResource({ uri })).rejects.toThrow(/no such task/);
  }

  const a2a = await a2aClient(`${waybill.url}/agents/big/a2a`, { key });
  expect(textOf(await a2a.send([{ data: { name: "log" } }], { skill: "give" }))).toBe(LOG);

  const { result } = await modernWire(`${waybill.url}/mcp`, { key, capabilities: TASKS }).request("tasks/get", {
    taskId,
  });
  expect([taskIdOf(result.result), bytesOf(result.result) <= SIZE]).toEqual([taskId, true]);

  const old = await legacyWire(`${waybill.url}/mcp`, { key, version: "2025-03-26" });
  const params = { name: "big__give", arguments: { name: "log" } };
  const [reply] = await allOf(await old.post({ id: 1, method: "tools/call", params }));
  expect(reply.result.content.at(-1)).toEqual(text(`whole result: waybill-result://${taskIdOf(reply.result)}`));

  for (const bad of ["", "big", "100", "-5kB"]) {
    const ping = { jsonrpc: "2.0", id: 1, method: "ping" };
    const response = await postJson(`${waybill.url}/mcp?preview=${bad}`, ping, { authorization: `Bearer ${key}` });
    expect([response.status, await response.text()]).toEqual([400, expect.stringContaining("at least 2kB")]);
  }

  await waybill.restart();
  expect(await textFrom(await mcpClient(`${waybill.url}/mcp`, { key }), { taskId }, SIZE)).toBe(LOG);
});

describe("a result", () => {
  test("that has no text, or whose data has a field of the result's own, says which pointer to give", async () => {
    const { url } = await gateway({ agents: { big: { mcp: (await givingServer(RESULTS)).url, preview: SIZE } } });
    const client = await mcpClient(`${url}/mcp`);
    const refusal = async (name, pointer) => {
      const args = { taskId: taskIdOf(await give(client, name)), pointer };
      return (await client.callTool({ name: "waybill__read", arguments: args })).content[0].text;
    };
    expect(await refusal("file")).toContain("such as /content/0");
    expect(await refusal("spring", "/content/5")).toContain("begin the pointer with /structuredContent");
  });

  test("that has expired says so, though it was being read", async () => {
    const agents = { big: { mcp: (await givingServer(RESULTS)).url } };
    const { url } = await gateway({ agents, limits: { retention: "1s" } });
    const client = await mcpClient(`${url}/mcp?preview=4kB`);
    const taskId = taskIdOf(await give(client, "log"));
    await eventually(async () => expect((await read(client, { taskId })).content[0].text).toMatch(/expired.*1s/));
  });

  test("is whole for a peer, for a team's step and for another gateway", async () => {
    const [server, peer, key] = [await givingServer(RESULTS), await peerStandIn(), fakeKey()];
    const { url } = await gateway({
      callers: { front: { key, allow: "*" } },
      peers: { east: peer.settings },
      agents: {
        big: { mcp: server.url, preview: "4kB" },
        team: { pipeline: [{ agent: "big/give", arguments: { name: '"log"' } }] },
      },
    });
    const call = { name: "big__give", arguments: { name: "log" } };
    const handle = await peer.user(url, "ann").seal({ skill: call.name, parts: [{ data: call.arguments }] });
    const east = await mcpClient(`${url}/mcp?preview=4kB`, { key: peer.settings.key });
    expect((await east.callTool({ ...call, _meta: { "waybill/handle": handle } })).content).toEqual([text(LOG)]);
    expect(textOf(await (await a2aClient(`${url}/agents/team/a2a`, { key })).send("go"))).toBe(LOG);
    const front = await gateway({ agents: { back: { mcp: `${url}/agents/big/mcp`, headers: bearer(key) } } });
    expect((await give(await mcpClient(`${front.url}/mcp`), "log", "back__give")).content).toEqual([text(LOG)]);
  });

  test("marks its labels as seen at each page", async () => {
    const { url: mcp } = await givingServer(RESULTS);
    const { url } = await gateway({
      agents: { big: { mcp, labels: "private", preview: "4kB" }, out: { mcp, labels: "outbound" } },
      policies: [{ ...NO_WAY_OUT, when: '"private" in seen && "outbound" in labels' }],
      limits: { seenFor: "700ms" },
    });
    const client = await mcpClient(`${url}/mcp`);
    const maySend = () =>
      give(client, "small", "out__give").then(
        ({ isError }) => !isError,
        () => false,
      );
    const taskId = taskIdOf(await give(client, "log"));
    await read(client, { taskId });
    await eventually(async () => expect(await maySend()).toBe(true));
    await read(client, { taskId, offset: 100 });
    expect(await maySend()).toBe(false);
  });

  test("that a page of an MCP App may get is whole for a host", async () => {
    const app = await mcpApp("app", { methods: { "tools/call": () => RESULTS.log } });
    const { url } = await gateway({ agents: { app: { mcp: app.url, preview: "4kB" } } });
    const isWhole = async (client, name) => (await give(client, "", name)).content[0].text === LOG;
    const [host, plain] = [await mcpHost(`${url}/mcp`), await mcpClient(`${url}/mcp`)];
    for (const name of ["app__show", "refresh"]) expect(await isWhole(host, name)).toBe(true);
    expect([await isWhole(host, "app__summarize"), await isWhole(plain, "app__show")]).toEqual([false, false]);
    await plain.readResource({ uri: PAGE });
    expect(await isWhole(plain, "app__show")).toBe(true);
  });
});
