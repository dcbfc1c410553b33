import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { describe, expect, it, onTestFinished } from "vitest";
import { answer } from "../../bench/calls/backends/echo-tool.js";
import { mcpClient } from "../../bench/calls/clients.js";
import { load } from "../../bench/calls/load.js";
import { bodyOf, sendJson } from "../../bench/calls/plain-http.js";
import { verdicts } from "../../bench/calls/verdicts.js";
import { scratchFolder } from "../support/cleanup.js";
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
      { figure: "cpuMicros", of: ["floor"], atMost: 4 },
      { figure: "cpuMicros", of: ["floor"], below: 4 },
      { figure: "cpuMicros", of: ["sdk"], atMost: 9 },
    ];
    expect(verdicts(targets, rows).map(({ holds }) => holds)).toEqual([true, false, undefined]);
  });

  it("judges a target against the best of its rivals at that figure and load", () => {
    const rows = [
      { id: "us", concurrency: 1, cpuMicros: 100, p50Ms: 2 },
      { id: "lean", name: "Lean", concurrency: 1, cpuMicros: 500, p50Ms: 9 },
      { id: "quick", name: "Quick", concurrency: 1, cpuMicros: 900, p50Ms: 1 },
      { id: "quick", name: "Quick", concurrency: 32, cpuMicros: 1, p50Ms: 30 },
    ];
    const targets = ["cpuMicros", "p50Ms"].map((figure) => ({
      figure,
      of: ["lean", "quick"],
      below: 1,
      concurrency: 1,
    }));
    expect(verdicts(targets, rows)).toMatchObject([
      { rival: "Lean", value: 0.2, holds: true },
      { rival: "Quick", value: 2, holds: false },
    ]);
  });

  it("makes the table and the plot from a saved run", async () => {
    const row = (id, name, concurrency, cpuMicros) => ({
      ...{ id, name, concurrency, cpuMicros, cpuMicrosByRound: [cpuMicros] },
      ...{ callsPerSecond: 1500, p50Ms: 2, p99Ms: 5, peakMegabytes: 100, startMs: 300 },
    });
    const rows = [
      row("us", "Waybill", 32, 400),
      row("sdk", "A & B", 32, 800),
      row("us", "Waybill", 1, 1200),
      row("sdk", "A & B", 1, 900),
    ];
    const ways = [{ title: "A way", rows, targets: [] }];
    const folder = scratchFolder();
    const [saved, plot] = [join(folder, "run.json"), join(folder, "plot.svg")];
    writeFileSync(saved, JSON.stringify({ node: "24.0.0", cores: 2, loadAtStart: 0, calls: 1, warmUp: 1, ways }));

    const { stdout } = await promisify(execFile)(process.execPath, [RUN, "--from", saved, "--plot", plot]);
    expect(stdout).toContain(
      "| A way | **Waybill** | 400 |  | 1,500 | 2.0 / 5.0 | 1,200 | 1,500 | 2.0 / 5.0 | 100 | 300 |",
    );
    expect(stdout).toContain("|  | A & B | 800 | 0.50 | 1,500 | 2.0 / 5.0 | 900 | 1,500 | 2.0 / 5.0 | 100 | 300 |");
    const svg = readFileSync(plot, "utf8");
    expect(svg).toContain(">A &#38; B<");
    const dots = [...svg.matchAll(/<circle cx="(\d+)"/g)].map(([, x]) => Number(x));
    const [oursBusy, oursAlone, theirsBusy, theirsAlone] = dots;
    expect(oursBusy).toBeLessThan(theirsBusy);
    expect(oursAlone).toBeGreaterThan(theirsAlone);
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
