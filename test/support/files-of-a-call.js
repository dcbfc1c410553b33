// `files-of-a-call.js DIST SETTINGS`: prints, as JSON, the source files that run during one call of the tool `echo`.
import { Session } from "node:inspector/promises";
import { pathToFileURL } from "node:url";

const [folder, settings] = process.argv.slice(2);
const dist = `${pathToFileURL(folder)}/`;
const session = new Session();
session.connect();
await session.post("Profiler.enable");
await session.post("Profiler.startPreciseCoverage", { callCount: true });

const { createGateway } = await import(`${dist}src/index.js`);
const { nodePlatform } = await import(`${dist}adapters/node/index.js`);
const gateway = createGateway({ platform: nodePlatform(), ...JSON.parse(settings) });
await gateway.ready;

async function call() {
  const params = { name: "server__echo", arguments: { text: "plain" } };
  const response = await gateway.app.request("/mcp", {
    method: "POST",
    headers: { "content-type": "application/json", accept: "application/json" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }),
  });
  const reply = await response.json();
  const { result } = await session.post("Profiler.takePreciseCoverage");
  const ran = result.filter(({ url, functions }) => url.startsWith(dist) && functions.some((f) => f.ranges[0].count));
  return { reply, files: ran.map(({ url }) => url.slice(dist.length).replace(/\.js$/, ".ts")).sort() };
}

// Taking the coverage resets it, so the second call is measured without the start.
await call();
console.log(JSON.stringify(await call()));
await gateway.close();
