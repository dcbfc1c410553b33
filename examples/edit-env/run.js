// Does what a coding agent does to change a port: it reads a .env file, edits the text, and writes it back.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { serve } from "../support/serve.js";

const project = realpathSync(mkdtempSync(join(tmpdir(), "project-")));
process.on("exit", () => rmSync(project, { recursive: true }));
const path = join(project, ".env");
const [mapsKey, password] = [randomBytes(16).toString("hex"), randomBytes(12).toString("hex")];
const envWith = (port) => `PORT=${port}\nMAPS_KEY=${mapsKey}\nDATABASE_URL=postgres://app:${password}@db/app\n`;
writeFileSync(path, envWith(3000));

const { url, stop } = await serve(new URL("waybill.yaml", import.meta.url), { PROJECT: project });
const client = new Client({ name: "coding-agent", version: "1.0.0" });
await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`)));
const call = async (tool, args) => (await client.callTool({ name: `files__${tool}`, arguments: args })).content[0].text;

const seen = await call("read_text_file", { path });
await call("write_file", { path, content: seen.replace("PORT=3000", "PORT=4000") });
const refusal = await call("write_file", { path: join(project, "notes.txt"), content: `MAPS_KEY=${mapsKey}\n` });
await client.close();
await stop();

console.log(seen);
assert.ok(!seen.includes(mapsKey) && !seen.includes(password));
console.log("✓ the agent saw neither secret");

assert.equal(readFileSync(path, "utf8"), envWith(4000));
console.log("✓ the file has the new port, and both of its secrets");

assert.match(refusal, /was not called/);
console.log(`✓ a call with a real secret in it is refused:\n\n${refusal}`);
