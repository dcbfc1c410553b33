import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

const MENTIONS_CREDENTIALS = /password|passwd|secret|token|api[-_ ]?key|credential/i;
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

function textOf(path) {
  try {
    return statSync(path).isFile() ? utf8.decode(readFileSync(path)) : "";
  } catch {
    return "";
  }
}

/** The text files that mention credentials, under the folder that the command line names. */
export function* corpus() {
  const [script, folder] = process.argv.slice(1);
  if (!folder) throw new Error(`Usage: node ${script} FOLDER`);
  for (const name of readdirSync(folder, { recursive: true }).sort()) {
    const text = textOf(join(folder, name));
    if (MENTIONS_CREDENTIALS.test(text)) yield { name, text };
  }
}
