import fc from "fast-check";
import { expect, test } from "vitest";
import * as z from "zod";
import { fitOf, initialOf, shapeOf } from "../../src/doors/console/page/form/shape.ts";
import { csvLine } from "../../src/doors/console/page/ui/files.ts";
import { trafficIn, trafficOf } from "../../src/reporting/audit/traffic.ts";

test("a percentile of latency is within its band of the exact one", async () => {
  const property = fc.asyncProperty(fc.array(fc.nat(100_000), { minLength: 1, maxLength: 200 }), async (all) => {
    const rows = trafficOf(all.map((ms) => ({ time: new Date().toISOString(), outcome: "completed", ms })));
    const { total } = await trafficIn([{ traffic: async () => rows }], "hour");
    const exact = all.toSorted((a, b) => a - b)[Math.ceil(0.95 * all.length) - 1];
    expect(Math.abs(Math.log((1 + total.p95) / (1 + exact)))).toBeLessThanOrEqual(Math.log(Math.SQRT2));
  });
  await fc.assert(property, { seed: 23, numRuns: 50 });
});

test("a form can show any JSON under a schema that allows any", () => {
  const property = fc.property(fc.jsonValue({ maxDepth: 2 }), (value) => {
    const shape = shapeOf({}, {});
    expect(value === null ? shape.isNullable : fitOf(shape, value, {}) > 0).toBe(true);
  });
  fc.assert(property, { seed: 23 });
});

test.each([
  ["a union of literals", z.toJSONSchema(z.union([z.literal("a"), z.literal("b")]).nullable()), "choice", undefined],
  ["a tuple", z.toJSONSchema(z.tuple([z.string(), z.boolean().default(true)])), "list", ["", true]],
  [
    "an intersection",
    { allOf: ["a", "b"].map((key) => z.toJSONSchema(z.object({ [key]: z.string() }))) },
    "object",
    { a: "", b: "" },
  ],
  ["a list of types", { type: ["string", "null"] }, "text", ""],
  ["a reference to itself", { $ref: "#" }, "variants", ""],
  [
    "a union with itself",
    { anyOf: [{ $ref: "#" }, { $ref: "#" }, { $ref: "#" }, { type: "integer" }] },
    "integer",
    undefined,
  ],
  [
    "an object that needs itself",
    { properties: { a: { $ref: "#" } }, required: ["a"] },
    "object",
    { a: { a: { a: {} } } },
  ],
  ["a reference that is no address", { $ref: "#/%" }, "variants", ""],
])("%s has a control", (_, schema, kind, initial) => {
  const shape = shapeOf(schema, schema);
  expect([shape.kind, initialOf(shape, schema)]).toEqual([kind, initial]);
});

test("no cell of a table is a formula", () => {
  expect(csvLine(["=1+1", " @x", 'a"b', "a-b"])).toBe(`"'=1+1","' @x","a""b","a-b"\r\n`);
});
