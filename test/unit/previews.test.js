import fc from "fast-check";
import { expect, test } from "vitest";
import { ExactNumber, toJson } from "../../protocol/json-text/number.ts";
import { resultForVersion } from "../../protocol/mcp/results.ts";
import { readPage } from "../../src/doors/mcp/previews/page.ts";
import { previewOf } from "../../src/doors/mcp/previews/preview.ts";
import { WholeResult } from "../../src/doors/mcp/previews/whole-result.ts";

const taskId = crypto.randomUUID();
const hold = { tryReserve: () => true };
const RUNS = { seed: 22, numRuns: 30 };
const bytesOf = (value) => Buffer.byteLength(toJson(value));

const piece = fc.string({
  unit: fc.constantFrom("a", "é", "語", "😀", '"', "\\", "\n", "\0", "/", "~"),
  maxLength: 12,
});
const words = fc.tuple(piece, fc.constantFrom(1, 1, 20, 400)).map(([text, times]) => text.repeat(times));
const digits = fc.constantFrom("1.0", "1e400", "12345678901234567890").map((text) => new ExactNumber(text));
const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 2 },
    fc.oneof(words, digits, fc.integer(), fc.constant(null)),
    fc.array(tie("json"), { maxLength: 6 }),
    fc.dictionary(words, tie("json"), { maxKeys: 6 }),
  ),
}));
const block = fc.oneof(
  fc
    .oneof(
      words,
      json.map((value) => toJson(value)),
    )
    .map((text) => ({ type: "text", text })),
  words.map((text) => ({ type: "resource", resource: { uri: "file:///a", text } })),
  fc.record({
    type: fc.constantFrom("image", "audio"),
    mimeType: words,
    data: fc.nat(900).map((n) => "AAAA".repeat(n)),
  }),
);
const results = fc.record(
  {
    content: fc.array(block, { maxLength: 15, size: "max" }),
    structuredContent: json,
    isError: fc.boolean(),
    _meta: fc.dictionary(words, json, { maxKeys: 3 }),
    more: json,
  },
  { requiredKeys: ["content"] },
);
const sizes = fc.oneof(fc.constant(2000), fc.integer({ min: 2000, max: 20_000 }));

async function pagesOf(whole, first, size) {
  const pages = [];
  for (let args = first; args; args = pages.at(-1).next) {
    const page = await readPage(whole, { args, size }, hold);
    expect(bytesOf({ ...page, resultType: "complete" })).toBeLessThanOrEqual(size);
    expect(page.content[0].text.isWellFormed()).toBe(true);
    pages.push({ data: page.content[0].text, ...page._meta["waybill/page"] });
  }
  return pages;
}

const textOf = async (...paging) => (await pagesOf(...paging)).map(({ data }) => data).join("");

test("a preview is within its size in every revision, and its start and the pages after it are exact", () =>
  fc.assert(
    fc.asyncProperty(results, sizes, async (result, size) => {
      const preview = await previewOf(result, { taskId, size, hold });
      expect(bytesOf({ ...preview, resultType: "complete" })).toBeLessThanOrEqual(size);
      expect(bytesOf(resultForVersion(preview, "2024-11-05"))).toBeLessThanOrEqual(size);
      const whole = new WholeResult(result);
      expect(await textOf(whole, { taskId, pointer: "" }, size)).toBe(toJson(result));

      const { next } = preview._meta["waybill/preview"];
      if (!next) return;
      const { structuredContent: data, content } = result;
      const texts = content.flatMap(({ text, resource }) => text ?? resource?.text ?? []);
      const body = next.pointer ? (typeof data === "string" ? data : toJson(data)) : texts.join("\n");
      expect(next.offset).toBeGreaterThan(0);
      expect(preview.content[1].text + (await textOf(whole, next, size))).toBe(body);
    }),
    RUNS,
  ));

test("pages of items give back an array with its digits, also from text, and name each item that they leave out", () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(json),
      sizes,
      fc.option(fc.integer({ min: 1, max: 4 }), { nil: undefined }),
      async (rows, size, limit) => {
        const whole = new WholeResult({ content: [{ type: "text", text: toJson({ rows }, 1) }] });
        const items = [];
        for (const { data, leftOut, offset } of await pagesOf(
          whole,
          { taskId, pointer: "/content/0/text/rows", limit },
          size,
        )) {
          const isString = typeof rows[offset] === "string";
          const item = leftOut && (await textOf(whole, { ...leftOut, unit: "characters" }, size));
          items.push(leftOut ? (isString ? toJson(item) : item) : data.slice(1, -1));
        }
        expect(`[${items}]`).toBe(toJson(rows));
      },
    ),
    RUNS,
  ));

test("a caller that counts its own offsets gets each pair once", async () => {
  const text = "a😀😀b😀".repeat(5);
  const whole = new WholeResult({ content: [{ type: "text", text }] });
  for (const limit of [2, 3, 7]) {
    let joined = "";
    for (let offset = 0; offset < text.length; offset += limit) {
      joined += (await readPage(whole, { args: { taskId, offset, limit }, size: 2000 }, hold)).content[0].text;
    }
    expect(joined).toBe(text);
  }
  expect(await textOf(whole, { taskId, limit: 1 }, 2000)).toBe(text);
});
