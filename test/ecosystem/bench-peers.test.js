import { describe, expect, it, onTestFinished } from "vitest";
import { enter, startBackend } from "../../bench/calls/contest.js";
import { measuredLoad } from "../../bench/calls/load.js";
import { IN_PYTHON, WAYS } from "../../bench/calls/ways.js";

const ENTRIES = WAYS.flatMap(({ title, others }) =>
  others.filter(({ id }) => IN_PYTHON.includes(id)).map((contender) => [contender.name, title, contender]),
);

// The time allows for an install.
describe("the benchmark's gateways in Python", { timeout: 900_000 }, () => {
  it.each(ENTRIES)("%s echoes on the way %s, and answers its probe", async (_name, _way, contender) => {
    const backend = await startBackend();
    onTestFinished(backend.stop);
    const { server, client, leave } = await enter(contender, backend.origin);
    onTestFinished(leave);

    const { cpuMicros } = await measuredLoad(server, client, { calls: 8, concurrency: 4 });
    expect(cpuMicros).toBeGreaterThan(0);
    expect((await server.usage()).peakBytes).toBeGreaterThan(0);
  });
});
