import { describe, expect, test } from "vitest";
import { parse as parseYaml } from "yaml";
import { mcpClient } from "../support/clients.js";
import { fileServer, toolsOf } from "../support/file-server.js";
import { gateway } from "../support/gateway.js";
import { fakeKey, fakePrivateKey, markersIn } from "../support/secrets.js";

const files = await fileServer();
const { url } = await gateway({ agents: { files: { mcp: files.url } } });
const call = toolsOf(await mcpClient(`${url}/mcp`), "files");

const json = (value) => JSON.stringify(value).slice(1, -1);
const xml = (value) => value.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const indented = (indent) => (value) => value.replaceAll("\n", `\n${indent}`);
const same = (value) => value;

/** A file with a place for a value, how a person would spell the value there, and how a program reads it. */
const FILES = {
  ".env": { text: (it) => `DB_PASSWORD=${it}\n`, spell: same, read: (text) => text.slice(12, -1) },
  JSON: { text: (it) => `{"password": "${it}"}`, spell: json, read: (text) => JSON.parse(text).password },
  "a piece of JSON": {
    text: (it) => `  "password": "${it}",`,
    spell: json,
    read: (text) => JSON.parse(`{${text.slice(0, -1)}}`).password,
  },
  YAML: { text: (it) => `password: "${it}"\n`, spell: json, read: (text) => parseYaml(text).password },
  XML: {
    text: (it) => `<password>${it}</password>`,
    spell: xml,
    read: (text) => /^<password>([^<]*)<\/password>$/.exec(text)[1].replaceAll("&lt;", "<").replaceAll("&amp;", "&"),
  },
  URL: {
    text: (it) => `URL=postgres://app:${it}@db/app\n`,
    spell: encodeURIComponent,
    read: (text) => decodeURIComponent(new URL(text.slice(4)).password),
  },
};
const block = (indent) => ({
  text: (it) => `key: |-\n${indent}${it}\nport: 1\n`,
  spell: indented(indent),
  read: (text) => parseYaml(text).key,
});
const KEY_FILES = {
  PEM: { text: (it) => `${it}\n`, spell: same, read: (text) => text.slice(0, -1) },
  "a block": block("  "),
  "a deeper block": block("      "),
  JSON: FILES.JSON,
  YAML: FILES.YAML,
};

async function move(value, from, to) {
  files.files.file = from.text(from.spell(value));
  const { text } = await call("read");
  const [marker] = markersIn(text);
  expect(text).toBe(from.text(marker));
  files.files.moved = undefined;
  return call("write", { path: "moved", content: to.text(marker) });
}

const pairsOf = (kinds) => Object.keys(kinds).flatMap((from) => Object.keys(kinds).map((to) => [from, to]));

describe("a secret keeps its meaning when its marker moves", () => {
  test.each(pairsOf(FILES))("from %s to %s", async (from, to) => {
    const value = `${fakeKey()}"a\\b&c/d%40e@${fakeKey()}`;
    await move(value, FILES[from], FILES[to]);
    expect(FILES[to].read(files.files.moved)).toBe(value);
  });

  test.each(pairsOf(KEY_FILES))("as a private key, from %s to %s", async (from, to) => {
    const key = fakePrivateKey();
    await move(key, KEY_FILES[from], KEY_FILES[to]);
    expect(KEY_FILES[to].read(files.files.moved)).toBe(key);
  });
});

test.each([
  ["a quote, into single quotes", `${fakeKey()}'${fakeKey()}`, (it) => `where password = '${it}'`],
  ["a line break, into a bare value", fakePrivateKey(), (it) => `KEY=${it}\n`],
])("a secret with %s is refused, and the refusal says where it would fit", async (_, value, text) => {
  const refused = await move(value, FILES.JSON, { text });
  expect(refused).toMatchObject({ code: "STRIPPING_DESTROYS_DATA", text: expect.stringContaining("double quotes") });
  expect(refused.text).toContain("/content, line 1");
  expect(files.files.moved).toBeUndefined();
});

test("a secret without escapes has one marker in every syntax", async () => {
  const value = `${fakeKey()}+/=`;
  files.files.file = [FILES[".env"], FILES.YAML, FILES.XML].map(({ text }) => text(value)).join("\n");
  const markers = markersIn((await call("read")).text);
  expect(markers).toEqual([markers[0], markers[0], markers[0]]);
});
