/**
 * How well and how fast messages are routed. Run `npm run build`, then `node bench/routing.js FOLDER`.
 * `--embeddings URL` routes through an OpenAI-compatible endpoint, with the model `--model` and with `--min-score`.
 */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { parseArgs } from "node:util";
import { nodePlatform } from "../dist/adapters/node/platform.js";
import { routeByContent } from "../dist/src/agents/routing/route.js";
import { Grants } from "../dist/src/auth/callers/grants.js";
import { parseConfig } from "../dist/src/config/parse.js";
import { openServices } from "../dist/src/wiring/services.js";

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    embeddings: { type: "string" },
    model: { type: "string", default: "all-MiniLM-L6-v2" },
    "min-score": { type: "string" },
  },
});
const routing = flags.embeddings && {
  embeddings: { url: flags.embeddings, name: flags.model, timeout: "10m" },
  minScore: flags["min-score"],
};
const [folder] = positionals;
if (!folder) throw new Error("Give the folder that holds agents.json and requests.jsonl.");
const read = (name) => readFileSync(join(folder, name), "utf8").trim();
const cards = JSON.parse(read("agents.json"));
const requests = read("requests.jsonl")
  .split("\n")
  .map((line) => JSON.parse(line));

/** Opens a gateway over some cards and a default agent, and gives `measure` a way to route. */
async function over(profiles, measure) {
  const agents = [...profiles, { name: "fallback", skills: [] }].map((profile) => {
    return [profile.name, { adapter: { describe: async () => profile, send() {} } }];
  });
  const config = parseConfig({
    store: "sqlite::memory:",
    agents: Object.fromEntries(agents),
    default: "fallback",
    routing,
  });
  const { directory, semanticRouter, close } = await openServices(config, { platform: nodePlatform(), log: () => {} });
  await directory.ready;
  const caller = { name: "bench", grants: new Grants(["*"]) };
  const route = (text) => routeByContent({ directory, config, semanticRouter, caller, parts: [{ text }] });

  const delay = monitorEventLoopDelay();
  delay.enable();
  const start = performance.now();
  await route("hello");
  const skills = profiles.flatMap((profile) => profile.skills).length;
  const built = `${Math.round(performance.now() - start)} ms, longest stall ${Math.round(delay.max / 1e6)} ms`;
  delay.disable();
  console.log(`${skills} skills: first decision ${built}`);
  await measure(route);
  await close();
}

async function score(label, rows, route) {
  const start = performance.now();
  const routed = [];
  for (const row of rows) routed.push({ row, route: await route(row.text) });
  const each = (performance.now() - start) / rows.length;
  const share = (some, test) => `${((100 * some.filter(test).length) / some.length).toFixed(1)}%`;
  const fitting = routed.filter(({ row }) => row.agent);
  const others = routed.filter(({ row }) => !row.agent);
  console.log(
    `  ${label}: right agent ${share(fitting, ({ row, route }) => route.agent === row.agent)},`,
    `right skill ${share(fitting, ({ row, route }) => route.agent === row.agent && route.skill === row.skill)},`,
    `no fit to the default ${share(others, ({ route }) => route.by === "default")}, ${each.toFixed(2)} ms each`,
  );
}

async function time(label, text, route) {
  const start = performance.now();
  for (let round = 0; round < 200; round++) await route(text);
  console.log(`  ${label}: ${((performance.now() - start) / 200).toFixed(2)} ms each`);
}

const half = (parity) => requests.filter((_, index) => index % 2 === parity);
await over(cards, async (route) => {
  await score("tuning half", half(0), route);
  await score("held-out half", half(1), route);
  await time(
    "1 MB of text",
    requests
      .map(({ text }) => text)
      .join(" ")
      .repeat(10)
      .slice(0, 1e6),
    route,
  );
});

const many = Array.from({ length: 1000 }, (_, index) => {
  const card = cards[index % cards.length];
  return { ...card, name: `${card.name}-${index}`, skills: card.skills.slice(0, 10) };
});
if (!routing) await over(many, (route) => time("a request", requests[0].text, route));
