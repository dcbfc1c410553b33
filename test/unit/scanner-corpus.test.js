import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Scanners } from "../../src/boundary/stripping/scanner.ts";

const root = new URL("../../", import.meta.url);
const { dependencies } = JSON.parse(readFileSync(new URL("package.json", root), "utf8"));

/** What these packages show as credentials in their examples. No scanner could tell them from real ones. */
const EXAMPLES = [
  "ahotproject",
  "it-is-very-secret",
  "yZL6LtXkOA",
  "undici=getSetCookies; Secure",
  "SuperSecretToken",
  "pass",
];

const withoutExamples = (text) =>
  EXAMPLES.reduce((rest, example) => rest.replaceAll(example, "[stripped:credential-name]"), text);

/** All the code, prose and JSON of our dependencies, apart from their tests. */
function* corpus() {
  for (const name of Object.keys(dependencies)) {
    const folder = new URL(`node_modules/${name}/`, root);
    for (const entry of readdirSync(folder, { recursive: true })) {
      if (!/\.([cm]?[jt]s|md|json)$/.test(entry) || /\btests?[\\/]/.test(entry)) continue;
      yield { path: `${name}/${entry}`, text: readFileSync(new URL(entry, folder), "utf8") };
    }
  }
}

test("over 10 MB of ordinary text stay byte for byte, apart from the credentials in examples", () => {
  const scanner = new Scanners({ secrets: [] }).for();
  const changed = [];
  let untouched = 0;
  for (const { path, text } of corpus()) {
    const stripped = scanner.strip(text);
    if (stripped === text) {
      untouched += text.length;
      continue;
    }
    if (withoutExamples(stripped) !== withoutExamples(text)) changed.push(path);
  }
  expect(changed).toEqual([]);
  expect(untouched).toBeGreaterThan(10_000_000);
}, 60_000);
