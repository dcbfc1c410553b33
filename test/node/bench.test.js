import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { describe, expect, it, onTestFinished } from "vitest";
import { answer } from "../../bench/calls/backends/echo-tool.js";
import { mcpClient } from "../../bench/calls/clients.js";
import { load } from "../../bench/calls/load.js";
import { bodyOf, sendJson } from "../../bench/calls/plain-http.js";
import { verdicts } from "../../bench/calls/report.js";
import { listen } from "../support/http.js";

const RUN = fileURLToPath(new URL("../../bench/calls/run.js", import.meta.url));

/** A client of a stand-in gateway, whose tenth reply to a call is `spoil(reply, the reply before)`. */
async function spoiledClient(spoil) {
  const replies = [];
  const { url } = await listen(async (request, response) => {
    const reply = answer(JSON.parse(await bodyOf(request)));
    const isTenth = reply?.result.content && replies.push(reply) === 10;
    sendJson(response, isTenth ? spoil(reply, replies.at(-2)) : reply);
  });
  const client = await mcpClient(url, "echo");
  onTestFinished(client.close);
  return client;
}

describe("the benchmark of calls", () => {
  it.each([
    ["another call's text", (reply, before) => ({ ...reply, result: before.result }), /Wrong reply/],
    ["another call's id", (reply, before) => ({ ...reply, id: before.id }), /Unexpected reply/],
    ["a failure", (reply) => ({ ...reply, result: { ...reply.result, isError: true } }), /Unexpected reply/],
  ])("fails on one reply with %s", async (_, spoil, complaint) => {
    await expect(load(await spoiledClient(spoil), { calls: 20, concurrency: 4 })).rejects.toThrow(complaint);
  });

  it("judges a target only against a rival of the same run", () => {
    const rows = [
      { id: "us", concurrency: 32, cpuMicros: 400 },
      { id: "floor", concurrency: 1, cpuMicros: 400 },
      { id: "floor", concurrency: 32, cpuMicros: 100 },
    ];
    const targets = [
      { figure: "cpuMicros", of: "floor", atMost: 4 },
      { figure: "cpuMicros", of: "floor", below: 4 },
      { figure: "cpuMicros", of: "sdk", atMost: 9 },
    ];
    expect(verdicts(targets, rows).map(({ holds }) => holds)).toEqual([true, false, undefined]);
  });

  it("measures the built command on all four ways", { timeout: 120_000 }, async () => {
    const flags = "--only us --concurrency 32 --calls 32 --rounds 1 --warm-up 1 --starts 1 --json".split(" ");
    const { ways } = JSON.parse((await promisify(execFile)(process.execPath, [RUN, ...flags])).stdout);
    expect(ways.map(({ id }) => id)).toEqual(["mcp-mcp", "mcp-stdio", "a2a-mcp", "mcp-a2a"]);
    for (const { rows } of ways) {
      expect(rows).toHaveLength(1);
      for (const figure of ["cpuMicros", "callsPerSecond", "p50Ms", "p99Ms", "peakMegabytes", "startMs"]) {
        expect(rows[0][figure], figure).toBeGreaterThan(0);
      }
    }
  });
});
