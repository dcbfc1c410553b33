/** Parses `.env` files. Node's own parser is not on Workers, differs by version, and silently skips a bad line. */

const NAME = /(?:export[ \t]+)?([\w.-]+)[ \t]*=/.source;
const VALUE = /[ \t]*(?:"((?:[^"\\]|\\[\s\S])*)"|'([^']*)'|`([^`]*)`)[ \t]*(?:#.*)?$|(?![ \t]*["'`])(.*)/.source;
const LINE = new RegExp(`^[ \\t]*(?:${NAME}(?:${VALUE})|(.+))`, "gm");
const ESCAPES: Record<string, string> = { n: "\n", r: "\r", '"': '"', "\\": "\\" };

export interface EnvFile {
  source: string;
  values: ReadonlyMap<string, string>;
  /** The lines that can't be read. Other programs share the file, so one matters only if its variable is needed. */
  faults: { names: string[]; message: string }[];
}

export function readEnvFile(text: string, source: string): EnvFile {
  const values = new Map<string, string>();
  const faults: EnvFile["faults"] = [];
  let line = 1;
  let counted = 0;
  const plain = text.replace(/\r\r\n|\r\n?/g, "\n");
  for (const { 0: whole, 1: name, 2: double, 3: single, 4: ticked, 5: bare = "", index } of plain.matchAll(LINE)) {
    line += plain.slice(counted, index).split("\n").length - 1;
    counted = index;
    const unescaped = double?.replace(/\\([nr"\\])/g, (_, letter: string) => ESCAPES[letter] ?? letter);
    const value = unescaped ?? single ?? ticked ?? bare.replace(/\s#.*/, "").trim();
    const cause = name === undefined ? "expected NAME=value, with its quotes closed" : faultOf(value);
    if (name !== undefined && !cause) values.set(name, value);
    else if (/^\s*[^#\s]/.test(whole)) {
      faults.push({ names: whole.split("=", 1)[0]?.match(/\w+/g) ?? [], message: `${source}:${line}: ${cause}` });
    }
  }
  return { source, values, faults };
}

function faultOf(value: string): string | undefined {
  if (value.includes("\ufffd")) return "the value is not UTF-8. Save the file as UTF-8";
  return /^[“‘].*[”’]$/.test(value) ? "the value has typographic quotes. Type plain ones" : undefined;
}
