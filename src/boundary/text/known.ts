/** Layer 3: secrets that the gateway was told, in the spellings that they take on the way. */
import { fromUtf8, standardBase64, toBase64Url, utf8 } from "../../../protocol/encoding.ts";
import { Automaton, ROOT } from "./automaton.ts";
import type { Extent, Finder, Span } from "./finder.ts";

export const SHORTEST_SECRET = 8;
/** A longer secret is known by its beginning. */
const LONGEST_SECRET = 16_384;
/**
 * So many characters of a long secret don't wait in a stream. They tell little, and one text in several ends in a
 * letter that begins some spelling of some key.
 */
const HARMLESS_START = 3;
const LONG_SECRET = 20;
const BLIND_RUN = { least: 16, most: 512 };
const GRAM = 4;
/** Sampling four characters at this stride can't miss the first eight of a secret. */
const STRIDE = SHORTEST_SECRET - GRAM + 1;

export class KnownSecrets implements Finder {
  readonly #spellings: readonly string[];
  readonly #longest: number;
  /** The beginnings of each spelling, up to eight characters, for which a stream waits. */
  readonly #heads = new Set<string>();
  /** By the hash of four characters, a bit for each offset at which some head has them. */
  readonly #offsets: Uint8Array;
  readonly #shift: number;
  /** Built when a head is first met, which for most requests is never. */
  #automaton: Automaton | undefined;

  constructor(secrets: readonly string[]) {
    this.#spellings = [...new Set(secrets.flatMap((secret) => spellingsOf(secret.slice(0, LONGEST_SECRET))))];
    this.#longest = this.#spellings.reduce((most, { length }) => Math.max(most, length), 0);
    const bits = Math.min(20, 41 - Math.clz32(this.#spellings.length));
    this.#offsets = new Uint8Array(1 << bits);
    this.#shift = 32 - bits;
    for (const spelling of this.#spellings) {
      const least = spelling.length < LONG_SECRET ? 1 : HARMLESS_START + 1;
      for (let length = least; length <= SHORTEST_SECRET; length++) this.#heads.add(spelling.slice(0, length));
      for (let offset = 0; offset < STRIDE; offset++) {
        const slot = hashAt(spelling, offset) >>> this.#shift;
        this.#offsets[slot] = (this.#offsets[slot] ?? 0) | (1 << offset);
      }
    }
  }

  find(text: string, from: number, extent: Extent, spans: Span[]): number {
    const settled = this.#search(text, from, extent, spans);
    return extent === "whole" ? settled : Math.min(settled, Math.max(blindFrom(text), from, spans.at(-1)?.end ?? 0));
  }

  #search(text: string, from: number, extent: Extent, spans: Span[]): number {
    let at = Math.max(0, from - HARMLESS_START);
    for (let head = this.#nextHead(text, at); head >= 0; head = this.#nextHead(text, at)) {
      const { next, undecided } = this.#follow(text, head, from, extent, spans);
      if (undecided) return Math.max(next, from);
      at = next;
    }
    if (extent === "whole") return text.length;
    at = Math.max(at, text.length - SHORTEST_SECRET + 1);
    while (at < text.length && !this.#heads.has(text.slice(at))) at++;
    return Math.max(at, from);
  }

  #nextHead(text: string, from: number): number {
    const table = this.#offsets;
    const shift = this.#shift;
    for (let at = from + STRIDE - 1; at + GRAM <= text.length; at += STRIDE) {
      const offsets = table[hashAt(text, at) >>> shift] ?? 0;
      if (offsets === 0) continue;
      for (let offset = STRIDE - 1; offset >= 0; offset--) {
        const end = at - offset + SHORTEST_SECRET;
        if (offsets & (1 << offset) && end <= text.length && this.#heads.has(text.slice(at - offset, end))) {
          return at - offset;
        }
      }
    }
    return -1;
  }

  /** Runs the automaton from a head until nothing is under way. Secrets that overlap become one span. */
  #follow(
    text: string,
    head: number,
    from: number,
    extent: Extent,
    spans: Span[],
  ): { next: number; undecided: boolean } {
    this.#automaton ??= new Automaton(this.#spellings);
    const automaton = this.#automaton;
    const open: Span[] = [];
    let state = ROOT;
    let end = head;
    do {
      state = automaton.next(state, text.charCodeAt(end++));
      if (automaton.matched(state) > 0) {
        let start = Math.max(from, end - automaton.matched(state));
        while ((open.at(-1)?.end ?? 0) > start) start = Math.min(start, open.pop()?.start ?? start);
        open.push({ start, end, rule: "known-secret", certainty: "configured" });
        // A secret that overlaps itself could go on for ever, and a stream would have to hold it all.
        if (end - start > 2 * this.#longest) state = ROOT;
      }
      while (open[0] && open[0].end <= end - automaton.depth(state)) spans.push(...open.splice(0, 1));
    } while (state !== ROOT && end < text.length);
    if (extent === "part" && state !== ROOT) {
      return { next: Math.min(end - automaton.depth(state), open[0]?.start ?? end), undecided: true };
    }
    spans.push(...open);
    return { next: end, undecided: false };
  }
}

/**
 * Where the long run of unbroken ASCII begins that a text ends in, if it ends in one. Such a run waits whatever it
 * holds. Else a caller could stream guesses through an agent, and learn a secret letter by letter from what waits.
 */
function blindFrom(text: string): number {
  let start = text.length;
  const isUnbroken = (code: number) => code > 0x20 && code < 0x7f;
  while (text.length - start < BLIND_RUN.most && isUnbroken(text.charCodeAt(start - 1))) start--;
  return text.length - start >= BLIND_RUN.least ? start : text.length;
}

function hashAt(text: string, at: number): number {
  const gram =
    text.charCodeAt(at) ^
    (text.charCodeAt(at + 1) << 8) ^
    (text.charCodeAt(at + 2) << 16) ^
    (text.charCodeAt(at + 3) << 24);
  return Math.imul(gram, 0x9e3779b1);
}

function spellingsOf(secret: string): string[] {
  const bytes = utf8(secret);
  const json = escapeJson(secret);
  // By way of the bytes, because a lone surrogate makes encodeURIComponent throw.
  const url = encodeURIComponent(fromUtf8(bytes));
  const whole = toBase64Url(bytes);
  const base64 = [whole, ...[0, 1, 2].map((offset) => base64Within(bytes, offset))];
  return [
    secret,
    json,
    escapeJson(json),
    json.replaceAll("/", "\\/"),
    json.replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
    url,
    url.replace(/%../g, (byte) => byte.toLowerCase()),
    url.replaceAll("%2F", "/"),
    new URLSearchParams({ "": secret }).toString().slice(1),
    standardBase64(whole),
    ...base64,
    ...base64.map((text) => text.replaceAll("-", "+").replaceAll("_", "/")),
  ].filter(({ length }) => length >= SHORTEST_SECRET);
}

function escapeJson(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** The characters that depend on `bytes` alone, when these begin at `offset` within a group of three. */
function base64Within(bytes: Uint8Array, offset: number): string {
  const shifted = new Uint8Array(offset + bytes.length);
  shifted.set(bytes, offset);
  return toBase64Url(shifted).slice(Math.ceil((offset * 4) / 3), Math.floor((shifted.length * 4) / 3));
}
