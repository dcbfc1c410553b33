import { describe, expect, test } from "vitest";
import { mcpClient } from "../support/clients.js";
import { fileServer, toolsOf } from "../support/file-server.js";
import { gateway } from "../support/gateway.js";
import { fakeGitHubToken, fakeKey, fakePrivateKey } from "../support/secrets.js";

const files = await fileServer();
const running = await gateway({ agents: { files: { mcp: files.url } } });
const call = toolsOf(await mcpClient(`${running.url}/mcp`), "files");

/** What a caller sees of a text, which must also come back whole. */
async function view(text) {
  files.files.file = text;
  const { text: content } = await call("read");
  await call("write", { path: "copy", content });
  expect(files.files.copy).toBe(text);
  return content;
}

async function look(text) {
  files.files.file = text;
  return (await call("read")).text;
}

const materialIn = (seen, lines) => lines.filter((line) => !line.startsWith("-") && seen.includes(line.slice(0, 20)));
const prefixed = (prefix) => (lines) => lines.map((line, index) => `${prefix(index + 1)}${line}\n`).join("");
const LISTINGS = {
  plainly: prefixed(() => ""),
  "by grep": prefixed((number) => `config/.env-${number}-`),
  "right after a word": (lines) => `key${lines.join("\n")}`.replace(/^key(?!-)/, ""),
  "by cat -n": prefixed((number) => `${String(number).padStart(6)}\t`),
  "as removed in a diff": prefixed(() => "-"),
  "in JSON": (lines) => JSON.stringify({ stdout: `\n${lines.join("\n")}` }),
};

describe.each(Object.entries(LISTINGS))("a private key that is listed %s", (_, list) => {
  test.each([
    ["whole", 0, undefined],
    ["without its end", 0, 4],
    ["without its start", -4, undefined],
  ])("is hidden %s", async (_, from, to) => {
    const lines = fakePrivateKey().split("\n");
    expect(materialIn(await view(list(lines.slice(from, to))), lines)).toEqual([]);
  });

  test("is hidden in any of its lines, once it has been hidden whole", async () => {
    const lines = fakePrivateKey().split("\n");
    await look(`KEY="${lines.join("\n")}"\n`);
    expect(materialIn(await view(list(lines.slice(2, -1))), lines)).toEqual([]);
  });
});

test("a value that was hidden by its name stays hidden in a view without the name", async () => {
  const [password, data] = [fakeKey(), btoa(fakeKey())];
  await look(`env:\n- name: DB_PASSWORD\n  value: ${password}\n---\nkind: Secret\ndata:\n  db: ${data}\n`);
  const seen = await view(`@@ -3,2 +3,2 @@\n   value: ${password}\n@@ -7 +7 @@\n   db: ${data}\n`);
  expect([password, data].filter((secret) => seen.includes(secret))).toEqual([]);
});

test("and where the same reply repeats it without the name, in text and in data", async () => {
  const [inText, inData] = [fakeKey(), fakeKey()];
  expect(await view(`# was ${inText}\nDB_PASSWORD=${inText}\nREDIS_ARGS=-a ${inText}\n`)).not.toContain(inText);
  files.files.file = { note: `it is ${inData}`, env: [`DB_PASSWORD=${inData}`] };
  const result = await call("read_json");
  expect(JSON.stringify(result)).not.toContain(inData);
  await call("store", result.structuredContent);
  expect(files.last()).toEqual(files.files.file);
});

test("a word that was hidden by its name is a word elsewhere", async () => {
  await look('{"password": "administrator"}\nDB_PASSWORD=swordfish\n');
  expect(await look("The administrator ate swordfish.")).toBe("The administrator ate swordfish.");
});

test.each([
  ["little", (bytes) => bytes],
  ["big", (bytes) => bytes.swap16()],
])("a file in %s-endian UTF-16 that was read as UTF-8 shows no secret", async (_, order) => {
  const secrets = [fakeKey(), fakeGitHubToken()];
  const text = `\ufeffPORT=1\r\nDB_PASSWORD=${secrets[0]}\r\nGH=${secrets[1]}\r\n`;
  const seen = (await view(order(Buffer.from(text, "utf16le")).toString())).replaceAll("\0", "");
  expect(seen).toContain("PORT=1\r\nDB_PASSWORD=[stripped:");
  expect(secrets.filter((secret) => seen.includes(secret))).toEqual([]);
});
