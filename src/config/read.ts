import stripJsonComments from "strip-json-comments";
import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from "yaml";
import { messageOf } from "../../protocol/errors.ts";
import { isObject } from "../../protocol/json.ts";
import { configError, type Locate, parseConfig, problemLine } from "./parse.ts";
import type { Config } from "./schema.ts";

export type Environment = Readonly<Record<string, unknown>>;

/** `${NAME}`, `${NAME:-default}`, an editor's `${env:NAME}`, `${file:PATH}`, or `$${` for the two characters themselves. */
const VARIABLE = /\$\$\{|\$\{(?:env:)?([^}:]*)(:-|:)?([^}]*)\}?/g;

/** Slips for which the parser's own message points the wrong way. */
const SYNTAX_HINTS = [
  { sign: /[[,:-] ?\* ?([\],]|$)/, hint: 'A bare * means an alias in YAML. Put it in quotes: "*".' },
  { sign: /^\s*```/, hint: "The line is a Markdown fence. Remove it, and the one at the end." },
  { sign: /[\u00a0\u2007\u202f]/, hint: "The line has a no-break space. Type a plain one in its place." },
  { sign: /^[^[{]*[[{].*[^"']\$\{/, hint: 'Inside [ ] and { }, put a variable in quotes: "${NAME}".' },
];

export interface ReadOptions {
  /** Names the text in errors. */
  source: string;
  env: Environment;
  /** Gives the text for `${file:PATH}`, on a platform that has files. */
  readFile?(path: string): string;
  /** The limits that a platform has by default, where they differ from ours. */
  limits?: Record<string, string>;
}

/** Reads YAML, or JSON with comments, into a checked configuration. */
export function readConfig(text: string, { source, env, readFile, limits }: ReadOptions): Config {
  const plain = text.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
  const isJson = /^\s*(\{\s*["/}]|\/[/*])/.test(plain);
  const lines = new LineCounter();
  const yaml = isJson ? stripJsonComments(plain, { trailingCommas: true }) : plain;
  // Its warnings quote the text, which may hold secrets.
  const options = { lineCounter: lines, logLevel: "error", merge: true, prettyErrors: false } as const;
  const document = refusing(source, () => parseDocument(yaml, options));
  const at = (offset: number) => `${source}:${lines.linePos(offset).line}`;

  const [error] = document.errors;
  if (error) {
    const line = plain.split("\n")[lines.linePos(error.pos[0]).line - 1] ?? "";
    const hint = SYNTAX_HINTS.find(({ sign }) => sign.test(line))?.hint;
    throw configError([`${at(error.pos[0])}: ${hint ?? `${error.message}.`}`]);
  }

  const locate: Locate = (path) => at(offsetOf(document.contents, path) ?? 0);
  const problems: string[] = [];
  const fileText = (file: string, path: PropertyKey[]): string => {
    try {
      if (readFile) return readFile(file).replace(/^\ufeff|\r?\n$/g, "");
      problems.push(problemLine(locate, path, "there are no files here. Use a variable: ${NAME}"));
    } catch (error) {
      problems.push(problemLine(locate, path, `can't read ${file}: ${messageOf(error)}`));
    }
    return "";
  };
  const expand = (value: unknown, path: PropertyKey[]): unknown => {
    if (Array.isArray(value)) return value.map((item, index) => expand(item, [...path, index]));
    if (isObject(value)) {
      // An empty section says nothing. An empty entry of one, such as an agent, is left for the schema to refuse.
      const entries = Object.entries(value).filter(([, item]) => item !== null || path.length === 1);
      return Object.fromEntries(entries.map(([key, item]) => [key, expand(item, [...path, key])]));
    }
    if (typeof value !== "string") return value;
    return value.replace(VARIABLE, (whole: string, name: string | undefined, operator, fallback: string) => {
      if (name === undefined) return "${";
      if (!whole.endsWith("}")) return whole;
      if (name === "file" && operator === ":") return fileText(fallback, path);
      const set = env[name];
      if (operator !== ":" && typeof set === "string" && (set || !operator)) return set;
      if (operator === ":-") return fallback;
      const mend = operator ? `${whole} is no environment variable. Write \${NAME}` : `${name} is not set. Set it`;
      problems.push(problemLine(locate, path, `${mend}, or give a default as \${NAME:-default}`));
      return whole;
    });
  };

  const settings = expand(refusing(source, () => valuesOf(document)) ?? {}, []);
  if (problems.length > 0) throw configError(problems);
  if (limits && isObject(settings) && isObject(settings.limits ?? {}))
    settings.limits = { ...limits, ...Object(settings.limits) };
  return parseConfig(settings, locate);
}

function valuesOf(document: { toJS(): unknown }): unknown {
  const values = document.toJS();
  JSON.stringify(values); // Throws if an alias holds itself.
  return values;
}

/** The parser lists most mistakes, but throws at some, such as nesting without end. */
function refusing<T>(source: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw configError([`${source}: ${messageOf(error).split("\n")[0]}`]);
  }
}

/** Where the deepest step of a path that the text has begins. */
function offsetOf(node: unknown, [step, ...rest]: readonly PropertyKey[]): number | undefined {
  if (isMap(node)) {
    const pair = node.items.find(({ key }) => isScalar(key) && String(key.value) === step);
    return offsetOf(pair?.value, rest) ?? (isNode(pair?.key) ? pair.key.range?.[0] : undefined);
  }
  const item = isSeq(node) && typeof step === "number" ? node.items[step] : undefined;
  return isNode(item) ? (offsetOf(item, rest) ?? item.range?.[0]) : undefined;
}
