import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ERAS, mcpClient } from "../../support/clients.js";
import { gateway } from "../../support/gateway.js";
import { callAll, judgedAgent, modules } from "./prism.js";

/**
 * Prism throws on an object in a path or in a delimited style, and reads no list or object in a multipart body or a header.
 * test/unit/openapi-styles.test.js has those styles, and FastAPI judges multipart bodies.
 */
const BEYOND_PRISM =
  /^(paths_(standard|simple_\w+|(label|matrix)_nonExploded)|\w+Delimited_nonExploded|formData_(standard|form_nonExploded)|put_anything(_multipart_formdata)?)$/;

const folder = join(modules, "@readme/oas-examples");
const documents = readdirSync(folder, { recursive: true })
  .filter((path) => /^\d.*\.json$/.test(path))
  .map((path) => ({
    path,
    name: path.replace(/\/json|\.json$/g, "").replace(/\W+/g, "-"),
    document: JSON.parse(readFileSync(join(folder, path), "utf8")),
  }))
  .filter(({ document }) => Object.keys(document.paths ?? {}).length > 0);
const agents = {};
for (const { name, path, document } of documents) agents[name] = await judgedAgent(join(folder, path), document);
const { url, logs } = await gateway({ agents });
const counts = { tools: 0, undrawn: 0 };

test("no operation is withheld", () => {
  expect(documents.length).toBeGreaterThan(60);
  expect(logs.filter(({ message }) => /withheld|can't be used/.test(message))).toEqual([]);
});

test.each(documents)("$name: both clients take every tool, and Prism its requests", async ({ name }) => {
  const [modern, legacy] = await Promise.all(ERAS.map((era) => mcpClient(`${url}/agents/${name}/mcp`, { era })));
  const { tools } = await modern.listTools();
  expect((await legacy.listTools()).tools).toEqual(tools);
  const { refused, undrawn } = await callAll(
    modern,
    tools.filter((tool) => !BEYOND_PRISM.test(tool.name)),
  );
  expect(refused).toEqual({});
  counts.tools += tools.length;
  counts.undrawn += undrawn.length;
});

// Some schemas contradict themselves on purpose, and some have a `oneOf` whose branches all fit at once.
test("arguments could be drawn for nearly all tools", () => {
  expect(counts.undrawn).toBeLessThan(counts.tools / 15);
});
