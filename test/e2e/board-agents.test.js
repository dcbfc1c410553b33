import { decodeJwt } from "jose";
import { describe, expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { boardOf, refusalOf } from "../support/board.js";
import { bearer, ERAS, mcpClient, message } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { postJson } from "../support/http.js";
import { issuer } from "../support/issuer.js";
import { fakeKey } from "../support/secrets.js";

const keys = Object.fromEntries(["alice", "reader", "carol", "ops"].map((name) => [name, fakeKey()]));
const server = await issuer();

/** What the agent does with its references while it has the work. */
let use = async () => {};
const agent = await a2aAgent({
  async execute(turn) {
    const { refs } = decodeJwt(turn.message.metadata["waybill/handle"]).payload.context ?? {};
    turn.artifact([{ data: { refs, found: await use(refs) } }]);
    turn.status("COMPLETED");
  },
});
const { url } = await gateway({
  agents: { agent: { a2a: agent.url } },
  default: "agent",
  callers: {
    alice: { key: keys.alice, allow: "*", board: { read: "notes", write: "notes" } },
    reader: { key: keys.reader, board: { read: "*" } },
    carol: { key: keys.carol, allow: "*" },
    ops: { key: keys.ops, admin: true },
  },
  oauth: {
    issuer: server.url,
    scopes: { read: { board: { read: "notes" } }, write: { board: { write: "notes/oauth" } } },
  },
});
const alice = boardOf(url, keys.alice);

test("scopes grant prefixes, and a token's subject is the author", async () => {
  const as = async (scope) => boardOf(url, await server.mint({ aud: url, scope, sub: "zoë" }));
  const [reader, both] = [await as("read"), await as("read write")];
  expect(await refusalOf(reader.put("notes/oauth", 1))).toEqual([403, "FORBIDDEN"]);
  expect(await refusalOf(both.put("notes/other", 1))).toEqual([403, "FORBIDDEN"]);
  await both.put("notes/oauth", 1);
  expect(decodeURI((await reader.get("notes/oauth")).headers.get("waybill-author"))).toBe("oauth:zoë");
});

test("the board's tools are listed where a grant gives them a use", async () => {
  const listed = async (key, path = "/mcp") => {
    const { tools } = await (await mcpClient(url + path, { key })).listTools();
    return tools.flatMap(({ name }) => name.split("waybill__board_")[1] ?? []);
  };
  expect(await listed(keys.alice)).toEqual(["get", "list", "history", "put", "delete"]);
  expect(await listed(keys.reader, "/mcp?mode=search")).toEqual(["get", "list", "history"]);
  expect(await listed(keys.carol)).toEqual([]);
  expect(await listed(keys.alice, "/agents/agent/mcp")).toEqual([]);
});

test.each(ERAS)("a %s MCP client uses the board, and can read why it is refused", async (era) => {
  const client = await mcpClient(`${url}/mcp`, { era, key: keys.alice });
  const call = async (verb, args) => {
    const result = await client.callTool({ name: `waybill__board_${verb}`, arguments: args });
    return result.isError ? result._meta["waybill/error"].code : result.structuredContent;
  };
  const key = `notes/${era}/plan`;
  const written = await call("put", { key, value: { steps: ["a"], apiKey: fakeKey() }, ifVersion: 0 });
  expect(written).toMatchObject({ version: 1, stripped: [{ path: "/apiKey" }] });
  expect(await call("put", { key, value: 1, ifVersion: 0 })).toBe("PRECONDITION_FAILED");
  expect(await call("put", { key, value: "text", ifVersion: 1, ttl: "1h" })).toHaveProperty("expiresAt");
  expect(await (await alice.get(key)).text()).toBe("text");
  expect(await call("get", { key, version: 1, pointer: "/steps" })).toMatchObject({ value: ["a"], author: "alice" });
  expect(await call("history", { key })).toMatchObject({ versions: [{ version: 2 }, { version: 1 }] });
  expect(await call("list", { prefix: `notes/${era}` })).toMatchObject({ entries: [{ key }] });
  expect(await call("delete", { key, ifVersion: 2 })).toEqual({ key, deleted: true });
  expect(await call("get", { key })).toBe("NOT_FOUND");
  expect(await call("get", { key: "other" })).toBe("FORBIDDEN");
  expect(await call("put", { key: "notes/../other", value: 1 })).toBe("INVALID_PARAMS");
  expect(await call("put", { key })).toBe("INVALID_ARGUMENTS");
});

describe("a reference", () => {
  async function send(refs, key = keys.alice) {
    const params = { message: message("go", { metadata: { "waybill/context": { refs } } }) };
    const request = { jsonrpc: "2.0", id: 1, method: "SendMessage", params };
    return (await postJson(`${url}/a2a`, request, { ...bearer(key), "a2a-version": "1.0" })).json();
  }

  test("opens that one version to the agent, while its handoff is open", async () => {
    const { key, version, sha256 } = await (await alice.put("notes/a b", { n: 1 })).json();
    await alice.put("notes/other", { n: 0 });
    let ticketed;
    use = async ([ref]) => {
      ticketed = ref.url;
      await alice.put("notes/a b", { n: 2 });
      const others = [
        fetch(ref.url.replace("version=1", "version=2")),
        fetch(ref.url.replace("version=1&", "")),
        fetch(ref.url.replace("a%20b", "other")),
        fetch(`${ref.url}&history`),
        fetch(ref.url, { method: "DELETE" }),
      ];
      const value = await (await fetch(`${ref.url}&pointer=/n`)).json();
      return { value, others: (await Promise.all(others)).map(({ status }) => status) };
    };
    const { result } = await send([{ key, url: `${url}/healthz` }]);
    expect(result.task.artifacts[0].parts[0].data).toMatchObject({
      refs: [{ key, version, sha256, url: expect.stringContaining(`${url}/board/notes/a%20b?version=1&`) }],
      found: { value: 1, others: [403, 403, 403, 401, 401] },
    });
    expect(await refusalOf(fetch(ticketed))).toEqual([403, "FORBIDDEN"]);
  });

  test("whose entry goes while the agent works says so", async () => {
    await alice.put("notes/going", 1);
    use = async ([ref]) => {
      await alice.delete("notes/going");
      return refusalOf(fetch(ref.url));
    };
    const { result } = await send([{ key: "notes/going" }]);
    expect(result.task.artifacts[0].parts[0].data.found).toEqual([422, "REF_DANGLING"]);
  });

  test("that dangles, is altered, is not the sender's to read or is none reaches no agent", async () => {
    const { key, sha256 } = await (await alice.put("notes/real", 1)).json();
    const before = agent.messages.length;
    const refusal = async (...args) => JSON.stringify(await send(...args));
    expect(await refusal([{ key: "notes/none" }])).toContain("REF_DANGLING");
    expect(await refusal([{ key, version: 2, sha256 }])).toContain("REF_DANGLING");
    expect(await refusal([{ key, version: 1, sha256: "0".repeat(64) }])).toContain("REF_ALTERED");
    expect(await refusal([{ key, version: 1, sha256 }], keys.carol)).toContain("may not read");
    expect(await refusal([{ key: "notes/none" }], keys.carol)).toContain("may not read");
    expect(await refusal([{ url: `${url}/healthz` }])).toContain("Invalid refs");
    expect(agent.messages).toHaveLength(before);
  });
});
