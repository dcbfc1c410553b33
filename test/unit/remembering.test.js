import fc from "fast-check";
import { expect, test } from "vitest";
import { isoTime, newId, toBase64Url } from "../../protocol/encoding.ts";
import { ContextBoundary } from "../../src/boundary/boundary.ts";

const fresh = () => crypto.randomUUID().replaceAll("-", "");

test("any text has the base64url of its UTF-8", () => {
  const texts = fc.oneof(fc.string({ unit: "binary-ascii" }), fc.string({ unit: "binary" }), fc.constant("é"));
  fc.assert(
    fc.property(texts, (text) => toBase64Url(text) === Buffer.from(text).toString("base64url")),
    { seed: 1 },
  );
});

test("ids and timestamps are of the time that was asked for, in any order", () => {
  for (const time of [1e12, 1e12, 1e12 + 1, 1e12]) {
    expect(isoTime(time)).toBe(new Date(time).toISOString());
    expect(Number.parseInt(newId(time).replace("-", "").slice(0, 12), 16)).toBe(time);
  }
});

test("a key that was plain is stripped once it is a secret, and a caller's token for that caller alone", () => {
  const boundary = new ContextBoundary([]);
  const [token, later] = [fresh(), fresh()];
  const keysFor = (secrets) => Object.keys(boundary.strip({ [token]: 1, [later]: 2 }, { secrets }).value);
  expect(keysFor([])).toEqual([token, later]);
  expect(keysFor([token])).toEqual(["[stripped:known-secret]", later]);
  expect(keysFor([fresh()])).toEqual([token, later]);
  boundary.learn(later);
  expect(keysFor([])).toEqual([token, "[stripped:known-secret]"]);
  expect(keysFor([token])).toEqual(["[stripped:known-secret]", "[stripped:known-secret]#2"]);
});
