import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { scratchFolder } from "../support/cleanup.js";
import { gateway } from "../support/gateway.js";
import { npmPackage, recentNode } from "../support/on-demand.js";
import { fixture } from "./conformance/fixture.js";

let node;
let suite;
beforeAll(async () => {
  [node, suite] = await Promise.all([recentNode(), npmPackage("@modelcontextprotocol/conformance", "0.2.0-alpha.12")]);
}, 600_000);

/** Runs the suite, and gives what it found wrong in the scenarios that a revision requires, warnings included. */
async function judge(url, revision) {
  const output = scratchFolder();
  const args = [join(suite, "dist/index.js"), "server", "--url", url, "--requirements", revision, "-o", output];
  const exit = await new Promise((resolve) => execFile(node, args, (error) => resolve(error?.code ?? 0)));
  const required = parse(readFileSync(join(suite, `requirements/${revision}.yaml`), "utf8")).server;
  const folders = readdirSync(output);
  const faults = required.flatMap((scenario) => {
    const folder = folders.find((name) => new RegExp(`^server-${scenario}-\\d{4}-`).test(name));
    const checks = folder ? JSON.parse(readFileSync(join(output, folder, "checks.json"), "utf8")) : [];
    const wrong = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
    if (checks.length === 0) return [`${scenario} did not run`];
    return wrong.map(({ id, errorMessage }) => `${scenario}, ${id}: ${errorMessage}`);
  });
  return { scenarios: required.length, faults, exit };
}

test.each([
  { revision: "2025-11-25", scenarios: 30, era: "legacy" },
  { revision: "2025-11-25", scenarios: 30, era: "modern" },
  { revision: "2026-07-28", scenarios: 37, era: "modern" },
])(
  "in front of a $era server, the gateway passes the $scenarios required scenarios of $revision",
  { timeout: 300_000 },
  async ({ revision, scenarios, era }) => {
    const { url } = await gateway({ agents: { fixture: { mcp: await fixture(era), relay: ["sampling", "roots"] } } });
    expect(await judge(`${url}/agents/fixture/mcp`, revision)).toEqual({ scenarios, faults: [], exit: 0 });
  },
);
