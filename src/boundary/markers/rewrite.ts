/** Visits every text of a JSON value that may hold a marker: strings, keys, and files in base64. */
import { utf8 } from "../../../protocol/encoding.ts";
import { isObject } from "../../../protocol/json.ts";
import { bytesOf, encodeLike, mayBeFile, spellingInFile } from "../stripping/files.ts";
import { base64Within } from "../text/known/encodings.ts";

export type JsonPath = readonly (string | number)[];

export interface TextPlace {
  /** Valid only during the callback. */
  at: JsonPath;
  /** Whether the text is the decoded bytes of a base64 file. */
  isFile: boolean;
  /** Encodes a value for insertion into this text. */
  spell(value: string): string;
}

/** A word that every text of interest contains, and its forms within base64. */
export interface Keyword {
  word: string;
  inBase64: readonly string[];
  /** The halves of those forms. A line break leaves at least one half intact. */
  halves: readonly string[];
}

/** Base64 within a text: one word, or lines of a width that encoders use. */
const BASE64 = /(?<![\w+/-])(?:(?:[\w+/-]{76}\r?\n)+|(?:[\w+/-]{64}\r?\n)+)?[\w+/-]+={0,2}/g;
const LINE_BREAK = /\r?\n/g;
const identity = (value: string) => value;

export function keywordFor(word: string): Keyword {
  const inBase64 = base64Within(utf8(word));
  const halves = inBase64.flatMap((text) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)]);
  return { word, inBase64, halves };
}

/**
 * Rewrites each text that contains the keyword. `rewrite` may return any JSON for a string value, and must return
 * text for a key or a file. Unchanged values are not copied.
 */
export function rewriteTexts<T>(value: T, keyword: Keyword, rewrite: (text: string, place: TextPlace) => unknown): T {
  const at: (string | number)[] = [];
  const inText = (text: string): unknown => {
    const rest = mayHoldFile(text, keyword) ? inFiles(text) : text;
    return text.includes(keyword.word) ? rewrite(rest, { at, isFile: false, spell: identity }) : rest;
  };
  const inFiles = (text: string): string =>
    (mayBeFile(text) ? inFile(text) : undefined) ??
    text.replace(BASE64, (lines) => {
      const base64 = withoutTrailingWord(lines);
      return (inFile(base64) ?? base64) + lines.slice(base64.length);
    });
  const inFile = (base64: string): string | undefined => {
    const bytes = mayHoldFile(base64, keyword) ? bytesOf(base64) : undefined;
    if (!bytes?.includes(keyword.word)) return undefined;
    const rewritten = String(rewrite(bytes, { at, isFile: true, spell: spellingInFile }));
    return rewritten === bytes ? base64 : encodeLike(base64, rewritten);
  };
  const below = (step: string | number, item: unknown): unknown => {
    at.push(step);
    const visited = visit(item);
    at.pop();
    return visited;
  };
  const visit = (item: unknown): unknown => {
    if (typeof item === "string") return inText(item);
    if (Array.isArray(item)) {
      let copy: unknown[] | undefined;
      for (const [index, one] of item.entries()) {
        const visited = below(index, one);
        if (Object.is(visited, one)) continue;
        copy ??= [...item];
        copy[index] = visited;
      }
      return copy ?? item;
    }
    if (!isObject(item)) return item;
    const keys = Object.keys(item);
    let entries: [string, unknown][] | undefined;
    for (const [index, key] of keys.entries()) {
      const [name, visited] = [String(inText(key)), below(key, item[key])];
      if (name === key && Object.is(visited, item[key]) && !entries) continue;
      entries ??= keys.slice(0, index).map((kept) => [kept, item[kept]]);
      entries.push([name, visited]);
    }
    return entries ? Object.fromEntries(entries) : item;
  };
  return visit(value) as T;
}

function mayHoldFile(text: string, { word, inBase64, halves }: Keyword): boolean {
  if (text.length <= word.length + 4 || !halves.some((half) => text.includes(half))) return false;
  const joined = text.replace(LINE_BREAK, "");
  return inBase64.some((spelling) => joined.includes(spelling));
}

/** Drops a last line that isn't base64. After a file's last full line may come any word, such as a heredoc's `EOF`. */
function withoutTrailingWord(lines: string): string {
  const lastLine = lines.lastIndexOf("\n") + 1;
  return lastLine > 0 && (lines.length - lastLine) % 4 !== 0 ? lines.slice(0, lastLine).trimEnd() : lines;
}
