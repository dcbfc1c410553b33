import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { OFFLINE, PACKAGES, start } from "../../services/frameworks/programs.js";
import { scratchFolder } from "../../support/cleanup.js";
import { ROOT } from "../../support/command.js";
import { npmPackages, recentNode } from "../../support/on-demand.js";
import { pythonWith } from "./environments.js";

const HANDOFF = `${ROOT}examples/python-to-javascript`;
const JUDGE = `${ROOT}examples/judge-the-docs`;

let installed;
beforeAll(async () => {
  const judge = await pythonWith(`${JUDGE}/requirements.txt`);
  const env = { ...process.env, HF_HUB_DISABLE_TELEMETRY: "1" };
  const { stdout } = await promisify(execFile)(judge, [`${JUDGE}/download.py`], { env });
  installed = {
    judge,
    embeddings: stdout.trim(),
    desk: await pythonWith(`${HANDOFF}/requirements.txt`),
    node: await recentNode(),
    modules: await npmPackages(PACKAGES),
  };
});

/**
 * A gateway's child inherits few variables, so a script puts it under the guard. It gets no other setting: an example
 * must turn telemetry off by itself.
 */
function guarded(python) {
  const script = join(scratchFolder(), "python");
  writeFileSync(script, `#!/bin/sh\nPYTHONPATH='${OFFLINE.PYTHONPATH}' exec '${python}' "$@"\n`, { mode: 0o755 });
  return script;
}

test("a Python agent hands a task to a JavaScript agent, with a question and receipts", async () => {
  const { "waybill-gateway": _, ...needed } = JSON.parse(readFileSync(`${HANDOFF}/package.json`, "utf8")).dependencies;
  expect(PACKAGES).toMatchObject(needed);
  // A copy of the example shares the install of the other JavaScript frameworks.
  const folder = scratchFolder();
  const cwd = join(folder, "example");
  cpSync(HANDOFF, cwd, { recursive: true, filter: (path) => !/\/(node_modules|\.venv)$/.test(path) });
  symlinkSync(installed.modules, join(folder, "node_modules"));
  symlinkSync(`${ROOT}examples/support`, join(folder, "support"));
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules", "waybill-gateway"));

  const output = await start(installed.node, ["start.js"], { cwd, env: { PYTHON: installed.desk } }).output();
  expect(output).toMatch(/answered \[verified with billing\.jwks\]\s+"Order 1042 is refunded\."/);
  expect(output).toContain("✓");
});

test("FAISS finds a passage by its meaning, and Guardrails AI stops an invented number", async () => {
  const env = { PATH: process.env.PATH, PYTHON: guarded(installed.judge), EMBEDDINGS: installed.embeddings };
  const output = await start(process.execPath, [`${JUDGE}/start.js`], { env }).output();
  expect(output).toContain("waybill keys revoke");
  expect(output.match(/✓/g)).toHaveLength(2);
});
