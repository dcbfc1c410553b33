/** Lists what is found in the files under FOLDER that mention credentials. Run `npm run build` first. */

import { stripWith, withMarker } from "../../dist/src/boundary/text/finder.js";
import { CredentialNames } from "../../dist/src/boundary/text/places/names.js";
import { Recognizer } from "../../dist/src/boundary/text/recognizer.js";
import { corpus } from "./files.js";

const SHOWN = 60;

const finders = [new Recognizer(new CredentialNames([]), "all")];
const files = { read: 0, changed: 0, changedAgain: 0 };

for (const { name, text } of corpus()) {
  const stripped = stripWith(finders, text, (secret) => {
    const line = text.split("\n")[secret.line() - 1];
    const column = Math.max(0, line.indexOf(secret.value.split("\n")[0]));
    const before = line.slice(Math.max(0, column - SHOWN), column).trimStart();
    const shown = JSON.stringify([before, secret.value.slice(0, SHOWN)]);
    console.log([`${name}:${secret.line()}`, secret.rule, secret.certainty, shown].join("\t"));
    return withMarker(secret);
  });
  files.read++;
  if (stripped !== text) files.changed++;
  if (stripWith(finders, stripped, withMarker) !== stripped) files.changedAgain++;
}
console.log(`${files.changed} of ${files.read} files change, and ${files.changedAgain} change when stripped again.`);
