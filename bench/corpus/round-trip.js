/**
 * Reads a copy of each file under FOLDER that mentions credentials through the gateway and the official filesystem
 * server, writes it back, and compares the bytes. Run `npm run build` first.
 */
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { serve } from "../../examples/support/serve.js";
import { corpus } from "./files.js";

const project = realpathSync(mkdtempSync(join(tmpdir(), "corpus-")));
process.on("exit", () => rmSync(project, { recursive: true }));
const [original, copy] = [join(project, "original"), join(project, "copy")];

const config = new URL("../../examples/edit-env/waybill.yaml", import.meta.url);
const { url, stop } = await serve(config, { PROJECT: project });
const client = new Client({ name: "round-trip", version: "1.0.0" });
await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`)));

async function call(tool, args) {
  const { content, isError } = await client.callTool({ name: `files__${tool}`, arguments: args });
  if (isError) throw new Error(`${tool}: ${content[0].text.slice(0, 300)}`);
  return content[0].text;
}

const files = { read: 0, changed: 0, whole: 0 };
for (const { name, text } of corpus()) {
  files.read++;
  writeFileSync(original, text);
  try {
    const seen = await call("read_text_file", { path: original });
    if (seen !== text) files.changed++;
    await call("write_file", { path: copy, content: seen });
    if (readFileSync(copy).equals(readFileSync(original))) files.whole++;
    else console.log(`${name}\tdiffers`);
  } catch ({ message }) {
    console.log(`${name}\t${message}`);
  }
}
await client.close();
await stop();
console.log(`Of ${files.read} files, ${files.changed} change on reading, and ${files.whole} come back whole.`);
