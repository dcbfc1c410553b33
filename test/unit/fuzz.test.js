import { describe, expect, test } from "vitest";
import { ELICIT } from "../../protocol/mcp/forms.ts";
import { fuzz, probesOf, TARGETS } from "../fuzz/fuzz.js";
import { shrink } from "../fuzz/shrink.js";

const RUNS = 600;

describe.each(TARGETS)("the target %s", (target) => {
  test("holds for its samples", async () => {
    for (const { samples, check } of Object.values(await probesOf(target))) {
      for (const sample of samples) await check(sample);
    }
  });

  test("holds for seeded mutations, some of which are accepted", async () => {
    const { findings, accepted } = await fuzz(target, { seed: 1, goOn: (runs) => runs < RUNS });
    expect(findings).toEqual([]);
    expect(accepted).toBeGreaterThan(RUNS / 20);
  });
});

const unprintable = { toString: 0 };
const mirroring = (value) => ({
  tool: { name: "t", inputSchema: { properties: { a: { type: "string", "x-mcp-header": "A" } } } },
  parts: [{ data: { a: value } }],
});

test.each([
  ["a2a/send", "one digit of base64", { message: { messageId: "m", role: 1, parts: [{ raw: "+" }] } }],
  ["a2a/reply", "one digit of base64", { parts: [{ file: { bytes: "a" } }] }],
  ["a2a/reply", "base64 with padding to spare", { parts: [{ file: { bytes: "+/-8=" } }] }],
  ["mcp/result", "an image that is not base64", { content: [{ type: "image", data: "=-" }] }],
  ["mcp/tool", "a mirrored argument that is an object", mirroring(unprintable)],
  ["mcp/tool", "a mirrored argument with a lone surrogate", mirroring("\ud800")],
  [
    "mcp/form",
    "content that is a list",
    {
      asked: { a: { method: ELICIT, params: { requestedSchema: {} } } },
      parts: [{ data: { action: "accept", content: [] } }],
    },
  ],
  ["a2a/query", "an object with an odd length", { url: { length: unprintable } }],
  ["a2a/reply", "an object with an odd length", { message: { messageId: { length: unprintable } } }],
  ["a2a/error", "a list that has no text", [unprintable]],
  ["a2a/error", "a code that has no number", { code: unprintable }],
  ["framing/events", "a lookalike of a byte order mark", "ï»¿data"],
  ["config/settings", "variables that never close", { default: "${".repeat(200_000) }],
  ["mcp/header", "a byte order mark", "\ufeff"],
])("%s holds for %s", async (name, _, input) => {
  const [target, probe] = name.split("/");
  await (await probesOf(target))[probe].check(input);
});

test("handles/altered holds for a signature that is spelled otherwise", async () => {
  const { samples, check } = (await probesOf("handles")).altered;
  expect(await check(`${samples[0]}==`)).toBeUndefined();
});

test("a finding is shrunk to what shows it", async () => {
  const input = { a: [1, { b: "some ! text" }], c: 2 };
  expect(await shrink(input, (less) => JSON.stringify(less).includes("!"))).toEqual({ a: [{ b: "!" }] });
});
