import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ERAS, mcpClient } from "../../support/clients.js";
import { gateway } from "../../support/gateway.js";
import { largeDocuments } from "./large-documents.js";
import { callAll, judgedAgent } from "./prism.js";

/** Every so many operations are called, or with `ALL_OPERATIONS=1` all. */
const STRIDE = process.env.ALL_OPERATIONS ? 1 : 30;
/**
 * In a path, Prism takes a number for both kinds of "an integer or a string". In a form, it reads no list of objects in
 * Stripe's brackets, and loses some keys at the third level.
 */
const BEYOND_PRISM = /path parameter \w+ must match exactly one|object array in form data|"cancellation_reason"/;
const paths = await largeDocuments();

async function allTools(client) {
  const tools = [];
  for (let cursor, isFirst = true; cursor || isFirst; isFirst = false) {
    const page = await client.listTools({ cursor });
    tools.push(...page.tools);
    cursor = page.nextCursor;
  }
  return tools;
}

test.each([
  ["github", 1234],
  ["stripe", 452],
  ["kubernetes", 845],
])("%s: both clients take all %i tools, and Prism the requests", { timeout: 900_000 }, async (name, count) => {
  const document = JSON.parse(readFileSync(paths[name], "utf8"));
  const ids = Object.values(document.paths).flatMap((item) =>
    Object.values(item).flatMap((one) => one.operationId ?? []),
  );
  const isCalled = (_, at) => at % STRIDE === 0;
  const called = new Set(ids.filter(isCalled));
  const { url } = await gateway({ agents: { api: await judgedAgent(paths[name], document, (id) => called.has(id)) } });
  const [modern, legacy] = await Promise.all(ERAS.map((era) => mcpClient(`${url}/agents/api/mcp`, { era })));
  await expect.poll(() => modern.listTools().then(({ tools }) => tools.length), { timeout: 60_000 }).toBeGreaterThan(0);
  const tools = await allTools(modern);
  expect([tools.length, (await allTools(legacy)).length]).toEqual([count, count]);
  expect(tools.filter((tool) => !/^[\w-]{1,64}$/.test(tool.name))).toEqual([]);

  const { refused, undrawn } = await callAll(modern, tools.filter(isCalled));
  expect(Object.entries(refused).filter(([, why]) => !BEYOND_PRISM.test(why))).toEqual([]);
  expect(undrawn.length).toBeLessThan(called.size / 5);
});
