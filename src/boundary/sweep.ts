import type { Part } from "../../protocol/a2a/model.ts";
import { isObject, type JsonObject, pointerTo } from "../../protocol/json.ts";
import { isCredentialName, isPlaceholder } from "./names.ts";
import { marker, type Scanner } from "./scanner.ts";

/** Something that was stripped: where, as a JSON Pointer, and by which rule. */
export interface Finding {
  path: string;
  rule: string;
}

/** Findings are told, stored and sent on, so their number is bounded. Stripping is not. */
export const MOST_FINDINGS = 100;

const OPAQUE_FIELDS = ["cursor", "nextCursor", "requestState"];

/** One pass over JSON that crosses the boundary, with what it found. */
export class Sweep {
  readonly findings: Finding[] = [];
  readonly #scanner: Scanner;

  constructor(scanner: Scanner) {
    this.#scanner = scanner;
  }

  /** A copy of any JSON without its secrets. */
  json<T>(value: T, path: string): T {
    return this.#visit(value, path, false) as T;
  }

  parts(parts: readonly Part[], path: string): Part[] {
    return parts.map(({ raw, url, ...rest }, index) => {
      const at = pointerTo(path, index);
      const part: Part = this.json(rest, at);
      // Bytes are no text, and a file's URL needs its query to open the file.
      if (raw !== undefined) part.raw = raw;
      if (url !== undefined) part.url = this.#url(url, `${at}/url`);
      return part;
    });
  }

  /** An inquiry's params or result. Its opaque fields must come back as they were, so only known secrets leave them. */
  exchange(fields: JsonObject): JsonObject {
    const opaque = OPAQUE_FIELDS.flatMap((key) => {
      const value = fields[key];
      return typeof value === "string" ? [[key, this.#scanner.stripKnown(value, () => {})]] : [];
    });
    return { ...this.json(fields, ""), ...Object.fromEntries(opaque) };
  }

  #url(url: string, path: string): string {
    const note = (rule: string) => this.#note(path, rule);
    const cut = url.includes("?") ? url.indexOf("?") : url.length;
    return this.#scanner.strip(url.slice(0, cut), note) + this.#scanner.stripKnown(url.slice(cut), note);
  }

  #visit(value: unknown, path: string, named: boolean): unknown {
    if (typeof value === "string") {
      if (!named || isPlaceholder(value)) return this.#scanner.strip(value, (rule) => this.#note(path, rule));
      this.#note(path, "credential-name");
      return marker("credential-name");
    }
    if (Array.isArray(value)) return value.map((item, index) => this.#visit(item, pointerTo(path, index), named));
    if (!isObject(value)) return value;
    const entries: [string, unknown][] = [];
    for (const [original, item] of Object.entries(value)) {
      const key = this.#scanner.strip(original, (rule) => this.#note(path, rule));
      const at = pointerTo(path, key);
      if (key.startsWith("_secret")) this.#note(at, "secret-key");
      else entries.push([key, this.#visit(item, at, isCredentialName(key))]);
    }
    return Object.fromEntries(entries);
  }

  #note(path: string, rule: string): void {
    const last = this.findings.at(-1);
    if (this.findings.length < MOST_FINDINGS && (last?.path !== path || last.rule !== rule)) {
      this.findings.push({ path, rule });
    }
  }
}
