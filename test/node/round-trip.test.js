import fc from "fast-check";
import { expect, inject, test } from "vitest";
import { mcpClient } from "../support/clients.js";
import { fileServer, toolsOf } from "../support/file-server.js";
import { gateway } from "../support/gateway.js";
import { PLANTED } from "../support/planted.js";
import { fakeKey, fakePrivateKey, markersIn } from "../support/secrets.js";

const known = fakeKey();
const planted = Object.values(PLANTED).map((plant) => plant());
const server = await fileServer();
const { url } = await gateway({
  agents: { files: { mcp: server.url, auth: { bearer: known }, headers: { "x-db": "postgres://app:postgres@db" } } },
});
const call = toolsOf(await mcpClient(`${url}/mcp`), "files");

const GLUE = [
  ...[..." \n\t\"'`\\:=@#;,?&[]{}<>/", "\r\n", "é", "🌍", "\\n", "://", "postgres", "changeme1", "Bearer "],
  ...["\0", "&amp;", "%40", ": ", "\n  ", "</", fakePrivateKey(), fakePrivateKey().slice(150)],
  ...["password", "DB_PASSWORD=", '"apiKey": "', "<token>", "Cookie: a=", '"_secret":', "data:text/plain;base64,"],
  ...["[stripped:", "[stripped:jwt]", `[stripped:jwt:${"a".repeat(16)}]`, "[held:0]"],
];
const secret = fc.constantFrom(known, btoa(known), encodeURIComponent(`${known}/`), ...planted.map(({ text }) => text));
const plain = fc
  .array(fc.oneof(secret, fc.string({ unit: "grapheme" }), { arbitrary: fc.constantFrom(...GLUE), weight: 5 }), {
    maxLength: 30,
    size: "max",
  })
  .map((pieces) => pieces.join(""));
const encoded = (encoding) => plain.map((text) => Buffer.from(text).toString(encoding));
const anyText = fc.oneof(
  { arbitrary: plain, weight: 6 },
  encoded("base64"),
  encoded("base64url"),
  fc
    .tuple(plain, encoded("base64"))
    .map(([password, file]) => JSON.stringify({ password, file, inner: JSON.stringify({ password }) })),
);
const RUNS = Number(process.env.RUNS ?? (inject("allDraws") ? 200 : 40));

test("any text, stripped and restored, is itself", async () => {
  let changed = 0;
  const property = fc.asyncProperty(anyText, async (text) => {
    server.files.file = text;
    const { text: content } = await call("read");
    expect(content).not.toContain(known);
    if (markersIn(content).length > 0) changed++;
    expect((await call("write", { path: "copy", content })).text).toBe("written");
    expect(server.files.copy).toBe(text);
  });
  await fc.assert(property, { seed: 16, numRuns: RUNS, endOnFailure: true });
  expect(changed).toBeGreaterThan(RUNS / 3);
}, 120_000);

test("and so is any JSON", async () => {
  const key = fc.oneof(
    fc.constantFrom("password", "_secretNote", "value", "name", "blob", "uri", "cursor", "a"),
    secret,
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      anyText,
      fc.integer(),
      fc.constant(null),
      fc.array(tie("value"), { maxLength: 3 }),
      tie("object"),
    ),
    object: fc.dictionary(key, tie("value"), { maxKeys: 4, noNullPrototype: true }),
  }));
  const property = fc.asyncProperty(value, async (data) => {
    server.files.file = { data };
    const { structuredContent } = await call("read_json");
    expect(JSON.stringify(structuredContent)).not.toContain(known);
    expect((await call("store", structuredContent)).text).toBe("done");
    expect(server.last()).toEqual({ data });
  });
  await fc.assert(property, { seed: 16, numRuns: RUNS, endOnFailure: true });
}, 120_000);
