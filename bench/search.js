/**
 * How well and how fast `waybill__search` finds tools. Run `npm run build`, then `node bench/search.js FOLDER`.
 * `--embeddings URL` adds an OpenAI-compatible endpoint, with the model `--model`.
 */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { nodePlatform } from "../dist/adapters/node/platform.js";
import { skillsFromTools } from "../dist/cards/from-tools.js";
import { createGateway } from "../dist/src/gateway.js";

const LESSONS = 10;
const MANY_TOOLS = 10_000;

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { embeddings: { type: "string" }, model: { type: "string", default: "all-MiniLM-L6-v2" } },
});
const [folder] = positionals;
if (!folder) throw new Error("Give the folder that holds tools.json and queries.jsonl.");
const read = (name) => readFileSync(join(folder, name), "utf8").trim();
const tools = JSON.parse(read("tools.json"));
const queries = read("queries.jsonl")
  .split("\n")
  .map((line) => JSON.parse(line));
const [tuning, heldOut] = [0, 1].map((parity) => queries.filter((_, index) => index % 2 === parity));

/** Opens a gateway over an agent with some tools, and gives `measure` a client of its search mode. */
async function over(listed, measure) {
  const { skills } = skillsFromTools(listed.map((tool) => ({ inputSchema: { type: "object" }, ...tool })));
  const adapter = {
    describe: async () => ({ name: "tools", skills }),
    async *send() {
      yield { status: { state: "TASK_STATE_COMPLETED" } };
    },
  };
  const routing = flags.embeddings && { embeddings: { url: flags.embeddings, name: flags.model, timeout: "10m" } };
  const settings = { store: "sqlite::memory:", agents: { tools: { adapter } }, routing };
  const gateway = createGateway({ ...settings, platform: nodePlatform() });
  await gateway.ready;
  async function call(name, args) {
    const response = await gateway.app.request("http://localhost/agents/tools/mcp?mode=search", {
      method: "POST",
      headers: { "content-type": "application/json", accept: "application/json", "mcp-protocol-version": "2025-11-25" },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } }),
    });
    const { result, error } = await response.json();
    if (error || result.isError) throw new Error(JSON.stringify(error ?? result));
    return result.structuredContent;
  }
  const search = async (query) => (await call("waybill__search", { query })).tools.map(({ name }) => name);
  async function teach(rows) {
    for (const { text, tool } of rows) {
      await search(text);
      await call("waybill__call", { name: tool });
    }
  }
  await measure({ search, teach });
  await gateway.close();
}

async function score(label, rows, search) {
  const ranks = [];
  for (const { text, tool } of rows) ranks.push((await search(text)).indexOf(tool));
  const among = (most) => ((100 * ranks.filter((rank) => rank >= 0 && rank < most).length) / rows.length).toFixed(1);
  console.log(`${label} (${rows.length} queries): first ${among(1)}%, among five ${among(5)}%`);
}

/** CPU time, from the HTTP request to the parsed reply. */
async function time(label, rows, work) {
  const start = process.cpuUsage();
  for (const row of rows) await work(row);
  const { user, system } = process.cpuUsage(start);
  console.log(`${label}: ${((user + system) / 1000 / rows.length).toFixed(2)} ms`);
}

const lessonsFor = (some) => some.flatMap(({ name }) => tuning.filter(({ tool }) => tool === name).slice(0, LESSONS));

await over(tools, async ({ search, teach }) => {
  await score("tuning half", tuning, search);
  await score("held-out half", heldOut, search);

  const tenth = tools.filter((_, index) => index % 10 === 0);
  const ofOthers = heldOut.filter(({ tool }) => !tenth.some(({ name }) => name === tool));
  await score("nine tenths of the tools", ofOthers, search);
  await teach(lessonsFor(tenth));
  await score("the same, after lessons for the other tenth", ofOthers, search);

  const lessons = lessonsFor(tools);
  await teach(lessons);
  await score(`held-out half, after ${(lessons.length / tools.length).toFixed(1)} lessons a tool`, heldOut, search);
});

// Few tools have ten queries in one half, so this takes lessons from both, and asks the queries that are left.
await over(tools, async ({ search, teach }) => {
  const rows = tools.map(({ name }) => [...tuning, ...heldOut].filter(({ tool }) => tool === name));
  const left = rows.flatMap((own) => own.slice(LESSONS)).filter((row) => heldOut.includes(row));
  await score("held-out queries beyond a tool's first ten", left, search);
  await teach(rows.flatMap((own) => own.slice(0, LESSONS)));
  await score("the same, after those ten", left, search);
});

const many = Array.from({ length: MANY_TOOLS }, (_, index) => {
  const { name, description } = tools[index % tools.length];
  return { name: `${name}_${index}`, description };
});
await over(many, async ({ search, teach }) => {
  const rows = heldOut.slice(0, 500);
  await time(`${MANY_TOOLS} tools, the first search`, ["hello"], search);
  for (const { text } of rows) await search(text);
  await time("a search", rows, ({ text }) => search(text));
  if (flags.embeddings) return;
  let taught = 0;
  for (const count of [200, 1000]) {
    for (; taught < count; taught++) {
      const own = Array.from({ length: LESSONS }, (_, at) => queries[(taught * LESSONS + at) % queries.length]);
      await teach(own.map(({ text }) => ({ text, tool: many[taught].name })));
    }
    await time(`a search, with ${LESSONS} lessons for each of ${count} tools`, rows, ({ text }) => search(text));
    const again = rows.slice(0, 100).map(({ text }) => ({ text, tool: many[0].name }));
    await time("  with a call that teaches", again, (row) => teach([row]));
  }
});
