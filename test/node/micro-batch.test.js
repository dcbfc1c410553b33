import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { MicroBatch } from "../../adapters/node/micro-batch.ts";

/** It lingers for longer than a test may take. */
const patient = () => new MicroBatch({ lingerMs: 600_000 });
const joinAll = (batch, members) => Promise.all(Array.from({ length: members }, () => batch.join()));

async function hasLeft(joined) {
  let left = false;
  void joined.then(() => (left = true));
  for (let turn = 0; turn < 12; turn++) await nextTurn();
  return left;
}

test("calls that arrive in turns of their own take each step one after another", async () => {
  const [batch, steps] = [patient(), []];
  const call = async (name) => {
    await batch.join();
    steps.push(`strip ${name}`);
    await null;
    steps.push(`seal ${name}`);
  };
  const second = nextTurn().then(() => call("b"));
  await Promise.all([call("a"), second]);
  expect(steps).toEqual(["strip a", "strip b", "seal a", "seal b"]);
});

test("calls that come one at a time wait for no timer", async () => {
  const batch = patient();
  for (let call = 0; call < 3; call++) expect(await hasLeft(batch.join())).toBe(true);
});

test("a steady trickle does not keep the first waiting", async () => {
  const batch = patient();
  let [left, turns] = [false, 0];
  const trickle = () => {
    void batch.join();
    if (!left && ++turns < 40) setImmediate(trickle);
  };
  setImmediate(trickle);
  await batch.join();
  left = true;
  expect(turns).toBeLessThanOrEqual(8);
});

test("under load a straggler lingers, and leaves as soon as the rest have come", async () => {
  const batch = patient();
  await joinAll(batch, 32);
  const straggler = batch.join();
  expect(await hasLeft(straggler)).toBe(false);
  expect(await hasLeft(Promise.all([straggler, joinAll(batch, 31)]))).toBe(true);
});

test("once the load is over, one call lingers in vain, and the next does not", async () => {
  const batch = new MicroBatch({ lingerMs: 300 });
  await joinAll(batch, 32);
  await batch.join();
  expect(await hasLeft(batch.join())).toBe(true);
});
