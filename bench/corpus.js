/** Lists what is found in the files under FOLDER that mention credentials. Run `npm run build` first. */
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { CredentialNames } from "../dist/src/boundary/names.js";
import { stripWith, withMarker } from "../dist/src/boundary/text/finder.js";
import { Recognizer } from "../dist/src/boundary/text/recognizer.js";

const MENTIONS_CREDENTIALS = /password|passwd|secret|token|api[-_ ]?key|credential/i;
const SHOWN = 60;

const [folder] = process.argv.slice(2);
if (!folder) throw new Error("Usage: node bench/corpus.js FOLDER");

const finders = [new Recognizer(new CredentialNames([]), "all")];
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const files = { read: 0, changed: 0, changedAgain: 0 };

function textOf(path) {
  try {
    return statSync(path).isFile() ? utf8.decode(readFileSync(path)) : "";
  } catch {
    return "";
  }
}

for (const entry of readdirSync(folder, { recursive: true }).sort()) {
  const text = textOf(join(folder, entry));
  if (!MENTIONS_CREDENTIALS.test(text)) continue;
  const stripped = stripWith(finders, text, (secret) => {
    const line = text.split("\n")[secret.line() - 1];
    const column = Math.max(0, line.indexOf(secret.value.split("\n")[0]));
    const before = line.slice(Math.max(0, column - SHOWN), column).trimStart();
    const shown = JSON.stringify([before, secret.value.slice(0, SHOWN)]);
    console.log([`${entry}:${secret.line()}`, secret.rule, secret.certainty, shown].join("\t"));
    return withMarker(secret);
  });
  files.read++;
  if (stripped !== text) files.changed++;
  if (stripWith(finders, stripped, withMarker) !== stripped) files.changedAgain++;
}
console.log(`${files.changed} of ${files.read} files change, and ${files.changedAgain} change when stripped again.`);
