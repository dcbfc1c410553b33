import fc from "fast-check";
import { expect, test } from "vitest";
import { weigh } from "../../src/tasks/transitions/artifacts.ts";

test("data and metadata weigh what their JSON does, escapes included", () => {
  const lengthOf = (value) => JSON.stringify(value).length;
  const json = fc.jsonValue({ stringUnit: "binary-ascii" });
  fc.assert(
    fc.property(json, fc.dictionary(fc.string(), fc.option(json, { nil: undefined })), (data, metadata) => {
      expect(weigh({ artifactId: "a", parts: [{ data }], metadata })).toBe(lengthOf(data) + lengthOf(metadata));
    }),
    { seed: 1, numRuns: 500 },
  );
});
