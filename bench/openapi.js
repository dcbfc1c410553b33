/** What it costs a gateway to load large OpenAPI documents. Run `npm run build`, then `node bench/openapi.js`. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { largeDocuments } from "../test/services/openapi/large-documents.js";
import { median } from "./calls/load.js";
import { startProcess } from "./calls/process.js";

const MAIN = fileURLToPath(new URL("../dist/adapters/node/main.js", import.meta.url));
const STARTS = 5;
const ONE_OPERATION = { openapi: "3.1.0", paths: { "/": { get: {} } } };

/** From the start of the process until it lists tools. No operation is called. */
async function load(openapi = "one.json") {
  const server = await startProcess("Waybill", ({ port, folder }) => {
    const agents = { api: { openapi, baseUrl: "http://127.0.0.1:9" } };
    writeFileSync(join(folder, "one.json"), JSON.stringify(ONE_OPERATION));
    writeFileSync(join(folder, "waybill.json"), JSON.stringify({ listen: `127.0.0.1:${port}`, agents }));
    return [MAIN, "serve"];
  });
  await server.until(async () => {
    const response = await fetch(`${server.origin}/agents/api/mcp`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" }),
    });
    if (!(await response.text()).includes("inputSchema")) throw new Error("It lists no tool.");
  });
  const ms = performance.now() - server.startedAt;
  const { peakBytes } = await server.usage();
  await server.stop();
  return { ms, megabytes: peakBytes / 1e6 };
}

const documents = Object.entries({ "one operation": undefined, ...(await largeDocuments()) });
const runs = documents.map(() => []);
for (let start = 0; start < STARTS; start++) {
  for (const [index, [, path]] of documents.entries()) runs[index].push(await load(path));
}
const medianOf = (index, field) => Math.round(median(runs[index].map((run) => run[field])));
for (const [index, [name]] of documents.entries()) {
  const [ms, megabytes] = ["ms", "megabytes"].map((field) => medianOf(index, field));
  const more = `${ms - medianOf(0, "ms")} ms and ${megabytes - medianOf(0, "megabytes")} MB more`;
  console.log(`${name}: ${ms} ms, ${megabytes} MB at the peak${index > 0 ? ` (${more})` : ""}`);
}
