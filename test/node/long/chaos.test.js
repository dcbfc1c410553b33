import { expect, test } from "vitest";
import { killings, refusals } from "../../../bench/chaos/scenes.js";

// A bound for a run that hangs, far above what a loaded machine needs.
const limitMs = 150_000;
const options = { timeout: limitMs + 10_000 };

test("no task is lost, left hanging or wrongly repeated while members and the gateway die", options, async () => {
  const { breaches, kills, ranAgain, resent } = await killings({ tasks: 240, seed: 1, killEvery: 40, limitMs });
  expect(breaches).toEqual([]);
  expect(kills.gateway).toBeGreaterThan(0);
  expect(ranAgain.again).toBeGreaterThan(0);
  expect(resent).toBeGreaterThan(0);
});

test("callers see no errors while one of three members refuses connections", options, async () => {
  const { breaches, outcomes } = await refusals({ tasks: 80, seed: 1, limitMs });
  expect(breaches).toEqual([]);
  expect(outcomes).toEqual({ "once: TASK_STATE_COMPLETED": 80 });
});

test("the checks catch a pool that is wrongly marked repeatable", options, async () => {
  const { breaches } = await killings({ tasks: 6, seed: 1, killEvery: 6, pools: ["once"], mislabeled: true, limitMs });
  expect(breaches.map(({ rule }) => rule)).toEqual(["only what is repeatable runs twice"]);
});
