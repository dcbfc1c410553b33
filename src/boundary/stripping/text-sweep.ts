/** Clears the kinds of text that JSON carries: prose, files in base64, URLs and cursors. */
import { startsAsJson, syntaxIn } from "../markers/spelling.ts";
import type { Replace, Secret } from "../text/finder.ts";
import { KNOWN_SECRET } from "../text/known/known.ts";
import { bytesOf, encodeLike, mayBeFile, spellingInText, textOfFile } from "./files.ts";
import type { Scanner } from "./scanner.ts";

const LONGEST_SECRET = 8192;
/** A token is never this long and all base64, while a large image has what looks like one by chance. */
const SHORTEST_BINARY = 4096;
const MAX_PASSES = 8;
/** RFC 2397. */
const IN_DATA_URL = /(?<=,)(?<=data:[\w/+.;=-]{0,128};base64,)[\w+/-]+={0,2}/g;
const QUOTED_BASE64 = /(?<=")[A-Za-z\d+/]{32,}={0,2}(?=\\?")/g;
const MASK = /[\da-f]{32}/g;

type Strip = (text: string, replace: Replace) => string;

export class TextSweep {
  /** Transforms each text before it is scanned. */
  readonly prepare: (text: string) => string;
  readonly #scanner: Scanner;
  readonly #replace: Replace;

  constructor(scanner: Scanner, replace: Replace, prepare = (text: string) => text) {
    this.#scanner = scanner;
    this.prepare = prepare;
    this.#replace = replace;
  }

  /** Replaces a secret that is spelled in a file's bytes. */
  readonly replaceInFile: Replace = (secret) => this.#replace({ ...secret, value: spellingInText(secret.value) });

  /** Strips any text, including the base64 files that it is or contains. */
  text(text: string): string {
    return text && this.#withFiles(text, (rest, replace) => this.#strip(rest, replace, text));
  }

  /** Strips what a stream's scan misses: files in the text, and secrets that are newer than the stream. */
  streamed(text: string): string {
    return this.#withFiles(text, (rest, replace) => this.#scanner.stripConfigured(rest, replace));
  }

  plain(text: string): string {
    return this.#strip(text, this.#replace);
  }

  /** Strips a text file that has one character for each byte. */
  bytes(bytes: string): string {
    return this.#strip(bytes, this.replaceInFile);
  }

  /** Strips a field that must stay base64. */
  file(base64: string): string {
    const cleared = this.#textFile(base64, this.replaceInFile) ?? base64;
    return cleared === base64 ? this.binary(base64) : cleared;
  }

  /** Bytes stay as they are, unless they are a known secret that was passed off as base64. */
  binary(base64: string): string {
    if (base64.length > LONGEST_SECRET || this.#scanner.stripConfigured(base64) === base64) return base64;
    return btoa(this.replaceInFile({ value: bytesOf(base64) ?? "", rule: KNOWN_SECRET, certainty: "configured" }));
  }

  /** Parameter names in a URL's query are ignored, since a download or a sign-in needs its query. */
  url(given: string): string {
    if (given.startsWith("data:") || !given.includes("?")) return this.text(given);
    const url = this.opaque(given);
    const query = Math.max(0, url.indexOf("?"));
    return this.#scanner.strip(url.slice(0, query), this.#replace) + url.slice(query);
  }

  /** Strips text that a server made for its own use. A JWT stays, but a provider's token is still stripped. */
  opaque(text: string): string {
    const replace: Replace = (secret) => (secret.rule === "jwt" ? secret.value : this.#replace(secret));
    return untilClean(this.prepare(text), (rest) => this.#scanner.stripShapes(rest, replace));
  }

  configured(text: string): string {
    return this.#scanner.stripConfigured(text, this.#replace);
  }

  #strip(text: string, replace: Replace, whole = text): string {
    const syntaxFor = syntaxIn(whole);
    const spelled: Replace = (secret) => replace({ ...secret, syntax: syntaxFor(secret) });
    return untilClean(this.prepare(text), (rest) => this.#scanner.strip(rest, spelled));
  }

  #withFiles(text: string, strip: Strip): string {
    if (mayBeFile(text)) {
      const cleared = this.#fileInText(text);
      if (cleared !== undefined && cleared !== text) return cleared;
      if (cleared === undefined && text.length >= SHORTEST_BINARY) return this.configured(text);
    }
    const around = (piece: string) => (startsAsJson(text) ? this.#json(piece, strip) : strip(piece, this.#replace));
    if (!text.includes(";base64,")) return around(text);
    let cleared = "";
    let at = 0;
    for (const { 0: base64, index } of text.matchAll(IN_DATA_URL)) {
      const file = this.#fileInText(base64) ?? base64;
      // A short one may be a token that passes for a file, and is read with the text around it.
      if (file === base64 && base64.length < SHORTEST_BINARY) continue;
      cleared += around(text.slice(at, index)) + (file === base64 ? this.configured(base64) : file);
      at = index + base64.length;
    }
    return cleared + around(text.slice(at));
  }

  /**
   * Strips JSON text whose strings may be base64 files. A file with a secret is masked while the rest is scanned. It
   * is then either replaced whole, if it is under a credential's name, or kept as it was stripped.
   */
  #json(text: string, strip: Strip): string {
    const files = new Map<string, { original: string; cleared: string }>();
    const masked = text.replace(QUOTED_BASE64, (original) => {
      const cleared = this.#fileInText(original) ?? original;
      if (cleared === original) return original;
      const mask = crypto.randomUUID().replaceAll("-", "");
      files.set(mask, { original, cleared });
      return mask;
    });
    if (files.size === 0) return strip(text, this.#replace);
    const unmask = (piece: string, form: "original" | "cleared") =>
      piece.replace(MASK, (mask) => files.get(mask)?.[form] ?? mask);
    const stripped = strip(masked, (secret) => this.#replace({ ...secret, value: unmask(secret.value, "original") }));
    return unmask(stripped, "cleared");
  }

  /** Strips a text file. Returns undefined for a binary file. */
  #textFile(base64: string, replace: Replace): string | undefined {
    const bytes = textOfFile(base64);
    if (bytes === undefined) return undefined;
    const stripped = this.#strip(bytes, replace);
    return stripped === bytes ? base64 : encodeLike(base64, stripped);
  }

  /** Base64 in a text must be restored exactly. If encoding it again would change it, all of it becomes the secret. */
  #fileInText(base64: string): string | undefined {
    let mostCertain: Secret | undefined;
    const cleared = this.#textFile(base64, (secret) => {
      if (mostCertain?.certainty !== "configured") mostCertain = secret;
      return this.replaceInFile(secret);
    });
    if (!mostCertain || cleared === undefined) return cleared;
    const isExact = encodeLike(cleared, bytesOf(base64) ?? "") === base64;
    return isExact
      ? cleared
      : this.#replace({ value: base64, rule: mostCertain.rule, certainty: mostCertain.certainty });
  }
}

/**
 * A marker can uncover a secret that was glued to the one before. It would be found when the text is written back,
 * and stop the call, so the text is read again until nothing more is found.
 */
function untilClean(text: string, strip: (text: string) => string): string {
  let stripped = text;
  for (let passes = 0, before = ""; stripped !== before && passes < MAX_PASSES; passes++) {
    before = stripped;
    stripped = strip(before);
  }
  return stripped;
}
