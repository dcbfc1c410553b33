import { expect, test } from "vitest";
import { faults } from "../../bench/chaos/faults.js";

// A bound for a run that hangs, far above what a loaded machine needs.
const limitMs = 150_000;
const options = { timeout: limitMs + 10_000 };

test(
  "no task is lost, left hanging or wrongly repeated through a kill, a pause and a database crash",
  options,
  async () => {
    const { breaches, takenOver, resent } = await faults({ tasks: 180, seed: 1, rounds: 1, leaseMs: 3000, limitMs });
    expect(breaches).toEqual([]);
    expect(takenOver).toBeGreaterThan(1);
    expect(resent).toBeGreaterThan(0);
  },
);
