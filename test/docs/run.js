/** Runs a snippet as the page has it, but for the addresses in it. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect } from "vitest";
import { scratchFolder } from "../support/cleanup.js";
import { ROOT, read, snippetsWith } from "./pages.js";
import { RUN } from "./snippets.js";

const { name: PACKAGE, exports: ENTRIES, bin } = JSON.parse(read("package.json"));
const AsyncFunction = (async () => {}).constructor;

/** The text of a snippet in `RUN`, with some phrases replaced. None is run while it names another machine. */
export function codeOf(name, replacements = {}) {
  const found = snippetsWith(...RUN[name]);
  expect(found).toHaveLength(1);
  let { code } = found[0];
  for (const [phrase, replacement] of Object.entries(replacements)) {
    expect(code).toContain(phrase);
    code = code.replaceAll(phrase, () => replacement);
  }
  expect(code).not.toMatch(/\w:\/\/(?!127\.0\.0\.1)/);
  return code;
}

/** Our own entry points are found by the package's `exports`, and loaded from their sources. */
function load(specifier) {
  if (!specifier.startsWith(PACKAGE)) return import(specifier);
  const built = ENTRIES[`.${specifier.slice(PACKAGE.length)}`].default;
  return import(ROOT + built.replace(/^\.\/dist\/(.*)\.js$/, "$1.ts"));
}

/** Runs a module in this process. `given` is what it takes for granted, and `result` an expression to return. */
export function runModule(code, { given = {}, result = "undefined" } = {}) {
  const body = code
    .replace(/^import (?:(\w+),? )?(?:\{(.*)\} )?from (".*");/gm, (_, main, named, from) => {
      return `const { ${main ? `default: ${main},` : ""} ${named ?? ""} } = await load(${from});`;
    })
    .replace(/^export (\{.*\}) from (".*");/gm, "const $1 = await load($2);")
    .replace(/^export default /m, "const main = ")
    .replace(/^export /gm, "");
  return new AsyncFunction("load", ...Object.keys(given), `${body}\nreturn ${result};`)(load, ...Object.values(given));
}

/** Runs shell lines, less their prompts, and gives what they print. A failed command or an HTTP error fails it. */
export async function runShell(code, { env, cwd = scratchFolder() } = {}) {
  const script = `
    curl() { command curl --silent --show-error --fail-with-body "$@"; }
    waybill() { "$NODE" "$WAYBILL" "$@"; }
    ${code.replace(/^\$ /gm, "")}`;
  const whole = { PATH: process.env.PATH, NODE: process.execPath, WAYBILL: ROOT + bin.waybill, ...env };
  return (await promisify(execFile)("sh", ["-euc", script], { cwd, env: whole, timeout: 25_000 })).stdout;
}
