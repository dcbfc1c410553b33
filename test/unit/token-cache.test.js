import { expect, test, vi } from "vitest";
import { TokenCache } from "../../src/auth/upstream/token-cache.ts";

const { signal } = new AbortController();
const lease = (token, times) => ({ token, renewAt: Infinity, expiresAt: Infinity, ...times });

test("a waiter that leaves does not fail the rest", async () => {
  let issue;
  const obtain = vi.fn(() => new Promise((resolve) => (issue = resolve)));
  const cache = new TokenCache(obtain);
  const leaver = new AbortController();
  const [left, stayed] = [cache.get(leaver.signal), cache.get(signal)];
  leaver.abort(new Error("gone"));
  await expect(left).rejects.toThrow("gone");
  issue(lease("one"));
  expect(await stayed).toBe("one");
  expect(obtain).toHaveBeenCalledOnce();
});

test("a token serves while its successor is fetched, and an expired one does not", async () => {
  const leases = [lease("one", { expiresAt: 0 }), lease("two", { renewAt: 0 }), lease("three")];
  const cache = new TokenCache(async () => leases.shift());
  expect([await cache.get(signal), await cache.get(signal), await cache.get(signal)]).toEqual(["one", "two", "two"]);
  await vi.waitFor(async () => expect(await cache.get(signal)).toBe("three"));
});

test("a token outlasts a renewal that fails", async () => {
  const obtain = vi
    .fn()
    .mockRejectedValue(new Error("down"))
    .mockResolvedValueOnce(lease("one", { renewAt: 0 }));
  const cache = new TokenCache(obtain);
  for (let call = 0; call < 5; call++) expect(await cache.get(signal)).toBe("one");
});
