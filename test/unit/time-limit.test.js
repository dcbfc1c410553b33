import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { timeLimit } from "../../protocol/timers.ts";

test("a time limit outlives a collection", async () => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const limit = timeLimit(200, new AbortController().signal);
  const aborted = once(limit, "abort");
  await setImmediate();
  collect();
  await aborted;
  expect(limit.reason.name).toBe("TimeoutError");
});

test("a time limit may be a fraction, or longer than a timer holds", async () => {
  const other = new AbortController();
  const distant = timeLimit(2 ** 40, other.signal);
  await once(timeLimit(2.5), "abort");
  expect(distant.aborted).toBe(false);
  other.abort("enough");
  expect(distant.reason).toBe("enough");
});
