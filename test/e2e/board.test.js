import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { boardOf, refusalOf } from "../support/board.js";
import { gateway } from "../support/gateway.js";
import { fakeGitHubToken, fakeKey } from "../support/secrets.js";
import { eventually } from "../support/tool-tasks.js";

const keys = Object.fromEntries(["alice", "bob", "carol", "ops"].map((name) => [name, fakeKey()]));
const running = await gateway({
  agents: { agent: { a2a: (await a2aAgent()).url } },
  limits: { boardValueBytes: "3MiB", boardVersions: 3 },
  callers: {
    alice: { key: keys.alice, board: { read: ["a", "shared"], write: ["a/", "shared/*"] } },
    bob: { key: keys.bob, board: { read: ["shared/b", "shared/c/d"], write: "drop" } },
    carol: { key: keys.carol, allow: "*" },
    ops: { key: keys.ops, admin: true },
  },
});
const [alice, bob, carol, ops] = Object.values(keys).map((key) => boardOf(running.url, key));
const statusOf = async (request) => (await request).status;
const namesOf = (entries) => entries.map(({ key }) => key);

describe("a value", () => {
  test("comes back as it was spelled, with its version, author and digest", async () => {
    const text = '{ "z": 12345678901234567890, "a": [1.0, "é"] }\n';
    const sha256 = createHash("sha256").update(text).digest("hex");
    const written = await alice.putText("a/spelled", text, { "content-type": "application/json" });
    expect([written.status, written.headers.get("etag")]).toEqual([201, '"1"']);
    expect(await written.json()).toMatchObject({ key: "a/spelled", version: 1, sha256, author: "alice", stripped: [] });

    const read = await ops.get("a/spelled");
    expect(await read.text()).toBe(text);
    expect(Object.fromEntries(read.headers)).toMatchObject({
      "content-type": "application/json",
      "waybill-version": "1",
      "waybill-author": "alice",
      "waybill-sha256": sha256,
    });
    expect(await statusOf(alice.get("a/spelled", { "if-none-match": read.headers.get("etag") }))).toBe(304);
  });

  test("is never rendered by a browser", async () => {
    await alice.putText("a/page", "<script>alert(1)</script>", { "content-type": "text/html" });
    expect(Object.fromEntries((await alice.get("a/page")).headers)).toMatchObject({
      "content-type": "text/plain; charset=utf-8",
      "content-disposition": "attachment",
      "x-content-type-options": "nosniff",
      "content-security-policy": "default-src 'none'; sandbox",
    });
  });

  test("may be empty, odd, or larger than a Durable Object's row", async () => {
    for (const text of ["", "\ufeffa\0b", `pieces:${crypto.randomUUID()}`, `a${"😀".repeat(700_000)}`]) {
      await alice.putText("a/odd", text);
      const bytes = Buffer.from(await (await alice.get("a/odd")).arrayBuffer());
      expect(bytes.equals(Buffer.from(text))).toBe(true);
    }
  });

  test("is refused if it is too large, no JSON, too deep, no UTF-8 or of another type", async () => {
    const large = await alice.putText("a/bad", "x".repeat(3 * 2 ** 20 + 1));
    expect([large.status, (await large.json()).detail]).toEqual([413, expect.stringContaining("boardValueBytes")]);
    const as = (type, body) => refusalOf(alice.putText("a/bad", body, { "content-type": type }));
    expect(await as("application/json", "{")).toEqual([400, "PARSE_ERROR"]);
    expect(await as("application/json", "[".repeat(65) + "]".repeat(65))).toEqual([400, "JSON_TOO_DEEP"]);
    expect(await as("text/plain", new Uint8Array([0xff]))).toEqual([400, "PARSE_ERROR"]);
    expect(await as("image/png", "x")).toEqual([415, "UNSUPPORTED_MEDIA_TYPE"]);
    expect(await refusalOf(alice.get("a/bad"))).toEqual([404, "NOT_FOUND"]);
  });

  test("passes the boundary, and its writer is told", async () => {
    const written = await alice.put("a/secret", { password: fakeKey(), note: `${keys.bob} ${fakeGitHubToken()}` });
    expect(new Set((await written.json()).stripped.map(({ path }) => path))).toEqual(new Set(["/password", "/note"]));
    expect(await alice.read("a/secret")).toEqual({
      password: "[stripped:credential-name]",
      note: expect.stringMatching(/^\[stripped:[\w-]+\] \[stripped:[\w-]+\]$/),
    });
    await alice.putText("a/secret", `{"x":"${keys.bob}","x":"y"}`, { "content-type": "application/json" });
    expect(await (await alice.get("a/secret")).text()).toBe('{"x":"y"}');
    expect(await refusalOf(alice.put(`a/${keys.bob}`, 1))).toEqual([422, "SECRET_REJECTED"]);
  });

  test("gives one field to a JSON Pointer", async () => {
    await alice.put("a/fields", { items: [{ "a/b": null }], text: "hi" });
    expect(await alice.read("a/fields?pointer=/items/0/a~1b")).toBe(null);
    expect(await alice.read("a/fields?pointer=/text")).toBe("hi");
    for (const missing of ["/items/1", "/items/length", "/text/0", "/constructor"]) {
      expect(await refusalOf(alice.get(`a/fields?pointer=${missing}`))).toEqual([404, "NOT_FOUND"]);
    }
    expect(await refusalOf(alice.get("a/fields?pointer=text"))).toEqual([400, "INVALID_PARAMS"]);
  });
});

describe("versions", () => {
  test("are kept up to the limit, and count on after a deletion", async () => {
    for (const value of [10, 20, 30]) await alice.put("a/kept", value);
    await ops.put("a/kept", 40);
    const { versions } = await alice.read("a/kept?history");
    expect(versions.map(({ version, author }) => `${version} ${author}`)).toEqual(["4 ops", "3 alice", "2 alice"]);
    expect(await alice.read("a/kept?version=2")).toBe(20);
    expect((await alice.read("a/kept?version=1")).detail).toContain("limits.boardVersions");
    expect(await refusalOf(alice.get("a/kept?version=x"))).toEqual([400, "INVALID_PARAMS"]);

    expect(await statusOf(alice.delete("a/kept", { "if-match": '"3"' }))).toBe(412);
    expect(await statusOf(alice.delete("a/kept", { "if-match": '"4"' }))).toBe(204);
    const after = [alice.get("a/kept?version=4"), alice.get("a/kept?history"), alice.delete("a/kept")];
    expect(await Promise.all(after.map(statusOf))).toEqual([404, 404, 404]);
    expect(await (await alice.put("a/kept", 50)).json()).toMatchObject({ version: 6, isNew: true });
  });

  test("make a write conditional, and a conflict is a 412 problem", async () => {
    expect(await statusOf(alice.put("a/cas", 0, { "if-match": "*" }))).toBe(412);
    expect(await statusOf(alice.put("a/cas", 1, { "if-none-match": "*" }))).toBe(201);
    expect(await statusOf(alice.put("a/cas", 2, { "if-match": '"7", "1"' }))).toBe(200);
    for (const headers of [{ "if-none-match": "*" }, { "if-match": '"1"' }, { "if-match": "nonsense" }]) {
      const refused = await alice.put("a/cas", 3, headers);
      expect(refused.headers.get("content-type")).toBe("application/problem+json");
      expect(await refused.json()).toMatchObject({ status: 412, code: "PRECONDITION_FAILED" });
    }
    expect(await alice.read("a/cas")).toBe(2);
  });

  test("let racing callers count without losing a step", async () => {
    await alice.put("a/count", 0);
    const increment = async (board) => {
      const read = await board.get("a/count");
      const written = await board.put("a/count", (await read.json()) + 1, { "if-match": read.headers.get("etag") });
      if ((await written.json()).status === 412) await increment(board);
    };
    await Promise.all([alice, ops, alice, ops, alice, ops].map(increment));
    expect(await alice.read("a/count")).toBe(6);
  });

  test("expire with their key, which a watcher is told without anyone's touching it", async () => {
    const watch = await alice.watch("?prefix=a/brief");
    await alice.put("a/brief", 1);
    expect(await (await alice.put("a/brief?ttl=100ms", 2)).json()).toHaveProperty("expiresAt");
    await eventually(async () => expect((await watch.take(1))[0].event).toBe("expire"));
    expect(await statusOf(alice.get("a/brief?version=1"))).toBe(404);
    expect(await refusalOf(alice.put("a/brief?ttl=5", 1))).toEqual([400, "INVALID_PARAMS"]);
  });
});

describe("access", () => {
  test("is closed by default, and goes by whole segments, whether or not a key exists", async () => {
    for (const key of ["shared/b", "shared/b/x", "shared/bc"]) await alice.put(key, key);
    const reads = ["shared/b", "shared/b/x", "shared/b/y", "shared/bc", "shared/bd", "shared", "shared/bc?history"];
    expect(await Promise.all(reads.map((key) => statusOf(bob.get(key))))).toEqual([200, 200, 404, 403, 403, 403, 403]);
    const refused = [bob.put("shared/b", 1), bob.delete("shared/b"), alice.put("ab", 1), carol.get("shared/b")];
    expect(await Promise.all(refused.map(statusOf))).toEqual([403, 403, 403, 403]);
    expect([await statusOf(bob.put("drop/x", 1)), await statusOf(bob.get("drop/x"))]).toEqual([201, 403]);
    expect((await carol.read("")).entries).toEqual([]);
    const nobody = boardOf(running.url);
    expect(await Promise.all([nobody.get("shared/b"), nobody.get("")].map(statusOf))).toEqual([401, 401]);
  });

  test("can't be widened by an odd key", async () => {
    for (const key of ["a//b", "a/b/", "a%2Fb", "a/..%2Fx", "a/%00", "a/%5C", "a/%ff", "a/%", "a/*"]) {
      expect([key, ...(await refusalOf(alice.put(key, 1)))]).toEqual([key, 400, "INVALID_PARAMS"]);
    }
    expect(await statusOf(alice.put("a/%2e%2e/x", 1))).toBe(403);
    expect((await (await alice.put(`a/${"x".repeat(511)}`, 1)).json()).detail).toContain("limits.boardKeyBytes");
    const written = await alice.put("a/%252F%20%C3%BC%3F", "odd");
    expect((await written.json()).key).toBe("a/%2F ü?");
    expect(await alice.read(written.headers.get("content-location").split("/board/")[1])).toBe("odd");
  });
});

describe("a prefix", () => {
  test("is listed in pages that hold only what the caller may read", async () => {
    const all = ["shared/c", "shared/c-x", "shared/c/d", "shared/c/d/1", "shared/c/d/2", "shared/c/dd", "shared/c0"];
    await Promise.all(all.map((key) => alice.put(key, 1)));
    expect(namesOf((await alice.read("?prefix=shared/c/")).entries)).toEqual([all[0], ...all.slice(2, 6)]);
    const first = await bob.read("?prefix=shared/c&limit=2");
    expect(namesOf(first.entries)).toEqual(["shared/c/d", "shared/c/d/1"]);
    const second = await bob.read(`?prefix=shared/c&limit=2&after=${first.next}`);
    expect([namesOf(second.entries), second.next]).toEqual([["shared/c/d/2"], undefined]);
    expect(await refusalOf(bob.get("?prefix=shared/b/../c"))).toEqual([400, "INVALID_PARAMS"]);
  });

  test("is watched, without a key that the caller may not read", async () => {
    const watch = await bob.watch("?prefix=shared");
    for (const key of ["shared/bx", "shared/b/w", "a/w"]) await alice.put(key, 1);
    await alice.delete("shared/bx");
    await alice.put("shared/c/d/w", 1);
    expect(await watch.take(2)).toMatchObject([
      { event: "put", key: "shared/b/w", version: 1, author: "alice" },
      { event: "put", key: "shared/c/d/w" },
    ]);
    await ops.delete("shared/b/w");
    expect(await watch.take(1)).toMatchObject([{ event: "delete", key: "shared/b/w", author: "ops" }]);
  });

  test("is watched on from a listing, and from the last event across a restart", async () => {
    const { sequence } = await alice.read("?prefix=a/log");
    await alice.put("a/log/1", 1);
    const watch = await alice.watch(`?prefix=a/log&since=${sequence}`);
    const [{ id, key }] = await watch.take(1);
    expect(key).toBe("a/log/1");
    watch.close();
    await alice.put("a/log/2", 2);
    await running.restart();
    await eventually(async () => expect(await alice.read("a/log/2")).toBe(2));
    await alice.put("a/log/3", 3);
    const resumed = await alice.watch(`?prefix=a/log&since=${sequence}`, { "last-event-id": id });
    expect(namesOf(await resumed.take(2))).toEqual(["a/log/2", "a/log/3"]);
    expect(await refusalOf(alice.get("?watch", { "last-event-id": "999999" }))).toEqual([410, "WATCH_EXPIRED"]);
  });
});
