import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/cleanup.js";
import { ROOT } from "../support/command.js";
import { mcpServer } from "../support/mcp-server.js";

/** Metrics and push notifications need no setting, so they are not among these. */
const OPTIONAL = [
  "src/board/",
  "src/dispatch/handover/",
  "src/dispatch/limits/cluster-meters.ts",
  "src/dispatch/limits/quotas.ts",
  "src/dispatch/limits/rates.ts",
  "src/dispatch/middleware/",
  "src/dispatch/peers/",
  "src/dispatch/pools/shared-slots.ts",
  "src/dispatch/receipts/",
  "src/doors/mcp/previews/",
  "src/kinds/",
  "src/reporting/telemetry/exporter.ts",
  "src/tasks/cluster/",
];

/** The files of optional features that run during one call from an MCP client to an MCP server. */
async function optionalFilesOfCall(settings) {
  const agents = { server: { mcp: (await mcpServer()).url, ...settings } };
  const args = [`${ROOT}test/support/files-of-a-call.js`, `${ROOT}dist`, JSON.stringify({ agents })];
  const { reply, files } = JSON.parse(
    (await promisify(execFile)(process.execPath, args, { cwd: scratchFolder() })).stdout,
  );
  expect(reply.result.content).toEqual([{ type: "text", text: "plain" }]);
  expect(files).toContain("src/dispatch/handoff/send.ts");
  return files.filter((file) => OPTIONAL.some((path) => file.startsWith(path)));
}

test("a feature that is not configured is not on a call's way", async () => {
  expect(await optionalFilesOfCall()).toEqual([]);
});

test("a feature that is configured is", async () => {
  expect(await optionalFilesOfCall({ rate: "100/s" })).toEqual([
    "src/dispatch/limits/quotas.ts",
    "src/dispatch/limits/rates.ts",
  ]);
});
