import type { Part } from "../../protocol/a2a/model.ts";
import { isObject, type JsonObject, pointerTo } from "../../protocol/json.ts";
import { MCP_KEY } from "../../protocol/metadata.ts";
import { stripFile, stripWithFiles } from "./files.ts";
import { isHeld } from "./held.ts";
import { isPlaceholder } from "./names.ts";
import { type Run, recut, runsOf } from "./runs.ts";
import { marker, type Scanner } from "./scanner.ts";

/** Something that was stripped: where, as a JSON Pointer, and by which rule. */
export interface Finding {
  path: string;
  rule: string;
}

export type Steps = readonly (string | number)[];

/** Findings are told, stored and sent on, so their number is bounded. Stripping is not. */
export const MOST_FINDINGS = 100;
export const DROPPED_KEY = "secret-key";

const LONGEST_SECRET = 8192;
/** They must come back to their server as they were. */
const OPAQUE_FIELDS = new Set(["cursor", "nextCursor", "requestState"]);
/** Below these, MCP's field names mean nothing: a tool or a person chose them. */
const FREE_FIELDS = new Set<unknown>(["data", "arguments", "structuredContent", "inputResponses", "_meta"]);
/** In an object under a credential's name, these hold the credential. The rest describe it, as a schema does. */
const VALUE_FIELDS = /^(values?|text|data|raw|plain(text)?|key|current|old|new|previous|default)$/i;
/** Their keys name properties or packages, and their values are never credentials. */
const NAME_MAPS = /^(dependentRequired|\w*[dD]ependencies)$/;

/** One pass over JSON that crosses the boundary, with what it found. What holds no secret is not copied. */
export class Sweep {
  readonly findings: Finding[] = [];
  readonly scanner: Scanner;
  /** Where the pass is. It becomes a pointer only for a finding. */
  #steps: (string | number)[] = [];
  #isExchange = false;

  constructor(scanner: Scanner) {
    this.scanner = scanner;
  }

  /** Any JSON without its secrets. */
  json<T>(value: T, at: Steps = []): T {
    this.#steps = [...at];
    return this.#visit(value, false) as T;
  }

  /** The params or the result of an MCP method. */
  exchange(fields: JsonObject): JsonObject {
    this.#isExchange = true;
    return this.json(fields);
  }

  parts(parts: readonly Part[], at: Steps): Part[] {
    const cleared: Part[] = [];
    for (const run of runsOf(parts)) for (const part of this.run(run, at)) cleared.push(part);
    return cleared;
  }

  /** The parts of a run. `text` stands for all of its text, where a stream has scanned that. */
  run(run: Run, at: Steps, text?: string): Part[] {
    const { field, start, parts, pieces } = run;
    const joint = text === undefined ? this.#acrossParts(run, at) : recut(pieces, text);
    return parts.map((part, index) => {
      const { text: _, raw, url, ...rest } = part;
      const cleared: Part = { ...part, ...this.json(rest, [...at, start + index]) };
      this.#steps.push(field ?? (raw === undefined ? "url" : "raw"));
      if (url !== undefined) cleared.url = this.#url(url);
      const piece = this.#text(joint[index] ?? "");
      if (field && piece !== pieces[index]) cleared[field] = field === "raw" ? btoa(piece) : piece;
      if (cleared.raw !== undefined) cleared.raw = this.#bytes(cleared.raw);
      return cleared;
    });
  }

  /** Takes the findings of a scan that the caller runs itself. */
  noteAt(at: Steps): (rule: string) => void {
    return (rule) => this.#record(at, rule);
  }

  /** The pieces of a run, less the secrets that lie across them. */
  #acrossParts({ field = "text", start, pieces }: Run, at: Steps): string[] {
    if (pieces.length === 1) return pieces;
    const scan = (texts: string[]) => {
      const rules: string[] = [];
      return { rules, texts: texts.map((text) => this.scanner.strip(text, (rule) => rules.push(rule))) };
    };
    let joined = scan([pieces.join("")]);
    if (joined.rules.length === 0) return pieces;
    const apart = scan(pieces);
    if (apart.texts.join("") === joined.texts[0]) return pieces;
    // Joining can also hide a secret, whose edge was the edge of its part.
    const hides = apart.rules.length > joined.rules.length;
    if (hides) joined = scan([apart.texts.join("")]);
    for (const rule of [...apart.rules, ...joined.rules]) this.#record([...at, start, field], rule);
    return recut(hides ? apart.texts : pieces, joined.texts.join(""));
  }

  readonly #note = (rule: string) => this.#record(this.#steps, rule);
  readonly #strip = (text: string) => this.scanner.strip(text, this.#note);
  readonly #file = (base64: string) => this.#bytes(stripFile(base64, this.#strip));

  #text(text: string): string {
    return text && stripWithFiles(text, this.#strip, this.#file);
  }

  /** Bytes stay as they are, unless they are a known secret that was passed off as base64, which may even decode to text. */
  #bytes(raw: string): string {
    const isSecret = raw.length <= LONGEST_SECRET && this.scanner.stripKnown(raw, this.#note) !== raw;
    return isSecret ? btoa(marker("known-secret")) : raw;
  }

  /** A file or a sign-in needs its query. */
  #url(given: string): string {
    const url = given.startsWith("data:") ? given : this.scanner.stripKnown(given, this.#note);
    const cut = url.startsWith("data:") ? -1 : url.indexOf("?");
    if (cut < 0) return this.#text(url);
    return this.#strip(url.slice(0, cut)) + url.slice(cut);
  }

  #visit(value: unknown, named: boolean): unknown {
    if (typeof value === "string") {
      if (!named || isPlaceholder(value)) return this.#text(value);
      this.#note("credential-name");
      return marker("credential-name");
    }
    if (Array.isArray(value)) return this.#array(value, named);
    return isObject(value) ? this.#object(value, named) : value;
  }

  #array(items: unknown[], named: boolean): unknown[] {
    let copy: unknown[] | undefined;
    for (let index = 0; index < items.length; index++) {
      this.#steps.push(index);
      const item = this.#visit(items[index], named);
      this.#steps.pop();
      if (Object.is(item, items[index])) continue;
      copy ??= [...items];
      copy[index] = item;
    }
    return copy ?? items;
  }

  #object(object: JsonObject, named: boolean): JsonObject {
    const keys = Object.keys(object);
    let entries: [string, unknown][] | undefined;
    let renamed = 0;
    for (const [index, original] of keys.entries()) {
      const isPlain = this.scanner.isPlainKey(original);
      let key = isPlain ? original : this.#strip(original);
      // Two keys may strip to the same text.
      if (key !== original) {
        const stripped = key;
        do key = ++renamed === 1 ? stripped : `${stripped}#${renamed}`;
        while (Object.hasOwn(object, key));
      }
      const before = object[original];
      const isDropped = key.startsWith("_secret") && !isHeld(before) && !this.#isPropertySchema(before);
      const isNamed = typeof before !== "number" && this.#isNamed(object, original, { inherited: named, isPlain });
      this.#steps.push(key);
      if (isDropped) this.#note(DROPPED_KEY);
      const after = isDropped ? undefined : isNamed ? this.#visit(before, true) : this.#field(object, original);
      this.#steps.pop();
      if (!entries && !isDropped && key === original && Object.is(after, before)) continue;
      entries ??= keys.slice(0, index).map((kept) => [kept, object[kept]]);
      if (!isDropped) entries.push([key, after]);
    }
    return entries ? Object.fromEntries(entries) : object;
  }

  #isNamed(object: JsonObject, key: string, { inherited, isPlain }: { inherited: boolean; isPlain: boolean }): boolean {
    if (inherited && VALUE_FIELDS.test(key)) return true;
    if (key === "value" || key === "Value") {
      const name = object.name ?? object.key ?? object.Name ?? object.Key;
      return typeof name === "string" && this.scanner.isCredentialName(name);
    }
    if (key.startsWith("_secret")) return true;
    return !isPlain && this.scanner.isCredentialName(key) && !NAME_MAPS.test(String(this.#steps.at(-1)));
  }

  #isPropertySchema(value: unknown): boolean {
    return this.#steps.at(-1) === "properties" && isObject(value) && (value.type ?? value.$ref ?? value.anyOf) != null;
  }

  #field(object: JsonObject, key: string): unknown {
    const value = object[key];
    if (typeof value !== "string") return this.#visit(value, false);
    if (key === "blob" || (key === "data" && (object.type === "image" || object.type === "audio"))) {
      return this.#isMcpField() ? this.#file(value) : this.#text(stripFile(value, this.#strip));
    }
    if ((key === "uri" || key === "uriTemplate" || (key === "url" && object.mode === "url")) && this.#isMcpField()) {
      return this.#url(value);
    }
    const isOpaque = this.#isExchange && this.#steps.length === 1 && OPAQUE_FIELDS.has(key);
    return isOpaque ? this.scanner.stripKnown(value, this.#note) : this.#text(value);
  }

  #isMcpField(): boolean {
    const parents = this.#steps.slice(0, -1);
    return (this.#isExchange || parents.includes(MCP_KEY)) && !parents.some((step) => FREE_FIELDS.has(step));
  }

  #record(at: Steps, rule: string): void {
    if (this.findings.length >= MOST_FINDINGS) return;
    const path = at.reduce<string>(pointerTo, "");
    const last = this.findings.at(-1);
    if (last?.path !== path || last.rule !== rule) this.findings.push({ path, rule });
  }
}
