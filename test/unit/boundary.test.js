import fc from "fast-check";
import { expect, test } from "vitest";
import { ContextBoundary } from "../../src/boundary/boundary.ts";
import { fakeGitHubToken, fakeKey } from "../support/secrets.js";

const known = fakeKey();
const boundary = new ContextBoundary([known]);

test("a secret planted anywhere in any JSON is gone, and a second pass changes nothing", () => {
  const wrap = (inner, [key, inArray]) => (inArray ? [key, inner] : { [key]: inner });
  const planted = fc.constantFrom(known, btoa(known), fakeGitHubToken());
  const property = fc.property(
    planted,
    fc.string(),
    fc.array(fc.tuple(fc.string(), fc.boolean())),
    (secret, noise, layers) => {
      const { value, findings } = boundary.strip(layers.reduce(wrap, `${noise} ${secret} ${noise}`));
      expect(JSON.stringify([value, findings])).not.toContain(secret);
      expect(findings).not.toEqual([]);
      expect(boundary.strip(value).value).toEqual(value);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("ordinary content passes as it is", () => {
  const ordinary = {
    max_tokens: "100",
    nextPageToken: fakeKey(),
    apiKey: "${API_KEY}",
    schema: { properties: { password: { type: "string" } } },
    code: "const schema = { token: z.string() };\npassword = readPassword()\n",
  };
  expect(boundary.strip(ordinary)).toEqual({ value: ordinary, findings: [] });
});
