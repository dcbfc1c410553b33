import fc from "fast-check";
import { expect, test } from "vitest";
import { declares, violation } from "../../cards/schema.ts";
import { ContextBoundary } from "../../src/boundary/boundary.ts";
import { assemble } from "../../src/tasks/artifacts.ts";
import { fakeGitHubToken, fakeKey } from "../support/secrets.js";

const [known, token] = [fakeKey().slice(0, 16), fakeGitHubToken()];
const boundary = new ContextBoundary([known]);
const text = `first ${known} then ${token} and gh`;
const cutAt = (cuts) => [0, ...cuts.toSorted((a, b) => a - b)].map((from, i, all) => text.slice(from, all[i + 1]));

test("however an artifact is cut, streamed or polled, only its secrets are missing", () => {
  const cuts = fc.array(fc.nat(text.length), { maxLength: 6 });
  const property = fc.property(cuts, fc.boolean(), fc.boolean(), (at, isFile, isPolled) => {
    const parts = cutAt(at).map((piece) => (isFile ? { raw: btoa(piece) } : { text: piece }));
    const reports = parts.map((part, index) => {
      const artifact = { artifactId: "a", parts: isPolled ? parts.slice(0, index + 1) : [part] };
      return { artifacts: [{ artifact, append: !isPolled && index > 0 }] };
    });
    const expected = boundary.strip(text).value;
    let [artifacts, shown] = [[], ""];
    for (const report of [...reports, { status: { state: "TASK_STATE_COMPLETED" } }]) {
      const way = boundary.wayBack("task", {});
      for (const { value } of way.clear(report)) ({ artifacts } = assemble(artifacts, value.artifacts ?? []));
      way.pause();
      shown = (artifacts[0]?.parts ?? []).map((part) => part.text ?? atob(part.raw)).join("");
      expect(shown).toBe(expected.slice(0, shown.length));
    }
    expect(shown).toBe(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a secret streamed in working statuses is stripped, and plain progress doesn't wait", () => {
  const way = boundary.wayBack("task", {});
  const say = (piece) => way.clear({ status: { state: "TASK_STATE_WORKING", parts: [{ text: piece }] } });
  const textIn = (crossings) => crossings.flatMap(({ value }) => value.status.parts.map((part) => part.text)).join("");
  expect(textIn(say("Checking the token"))).toBe("Checking the token");
  const shown = textIn([...` ${token} done`.match(/.{1,3}/g).flatMap(say), ...way.end()]);
  expect(shown).toMatch(/^ \S*\[stripped:github-token\] done$/);
  expect(shown).not.toContain(token.slice(-12));
});

test("a new configuration applies to open streams, and keeps old secrets and what was held back", () => {
  const [changing, added] = [new ContextBoundary([known]), fakeKey()];
  const push = (way, piece, more) =>
    way
      .clear({ artifacts: [{ artifact: { artifactId: "a", parts: [{ text: piece }] }, ...more }] })
      .flatMap(({ value }) => value.artifacts.flatMap(({ artifact }) => artifact.parts.map((part) => part.text)))
      .join("");
  const first = changing.wayBack("task", {});
  expect(push(first, `see ${known.slice(0, 9)}`)).toBe("see ");
  first.pause();
  const second = changing.wayBack("task", {});
  changing.reconfigure([added]);
  const both = "[stripped:known-secret] [stripped:known-secret]";
  expect(push(second, `${known.slice(9)} ${added}`, { append: true, lastChunk: true })).toBe(both);
  expect(changing.strip(`${known} ${added}`).value).toBe(both);
});

test("keys, pairs and wrapped values are stripped, and a schema is not", () => {
  const schema = { properties: { password: { type: "string", description: "Yours" }, _secretId: { type: "string" } } };
  const sent = { [token]: 1, [fakeGitHubToken()]: 2, password: { value: "a" }, e: { name: "API_KEY", value: "b" } };
  const value = "[stripped:credential-name]";
  expect(Object.values(boundary.strip(sent).value)).toEqual([1, 2, { value }, { name: "API_KEY", value }]);
  expect(boundary.strip(schema).value).toBe(schema);
});

test("a schema that takes too much work is left to the agent", () => {
  const $defs = { d0: { type: "string" } };
  for (let n = 1; n <= 60; n++) $defs[`d${n}`] = { allOf: [0, 1].map(() => ({ $ref: `#/$defs/d${n - 1}` })) };
  expect(violation({ $defs, $ref: "#/$defs/d2" }, 1)).toContain("string");
  expect(violation({ $defs, $ref: "#/$defs/d60" }, 1)).toBeUndefined();
  expect(violation({ uniqueItems: true }, [1, 1])).toContain("Duplicate");
  expect(violation({ uniqueItems: true }, Array(100_000).fill(1))).toBeUndefined();
  const user = { $defs: { u: { properties: { password: {} } } }, anyOf: [{ $ref: "#/$defs/u" }, { $ref: "#" }] };
  expect([declares(user, ["password"]), declares(user, ["other"])]).toEqual([true, false]);
});
