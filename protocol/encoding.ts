import { base64url } from "jose";
import { WaybillError } from "./errors.ts";

const NOT_ASCII = /[\u0080-\uffff]/;
const NOT_A_DIGIT = /[^\w+/-]/;
const [PLUS, DASH, SLASH, UNDERSCORE] = [43, 45, 47, 95];

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });
const strictDecoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export function utf8(text: string): Uint8Array<ArrayBuffer> {
  return encoder.encode(text);
}

/** Keeps a leading byte order mark, so that text survives a round trip through `utf8`. */
export function fromUtf8(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

/** JSON is always UTF-8 (RFC 8259, 8.1). A replacement character in place of other bytes would change a value. */
export function jsonTextOf(bytes: Uint8Array | ArrayBuffer): string {
  try {
    return strictDecoder.decode(bytes);
  } catch {
    throw notUtf8();
  }
}

export function notUtf8(): WaybillError {
  return new WaybillError("PARSE_ERROR", "The body is not UTF-8, as JSON must be.");
}

/** ASCII is its own UTF-8, so `btoa` can take it as it is, at a tenth of the cost of going through bytes. */
export function toBase64Url(data: string | Uint8Array): string {
  if (typeof data !== "string" || NOT_ASCII.test(data)) return base64url.encode(data);
  return unpadded(btoa(data)).replaceAll("+", "-").replaceAll("/", "_");
}

export function toBase64(data: string | Uint8Array): string {
  return standardBase64(base64url.encode(data));
}

/** Whether `fromBase64` can decode a text. A single trailing digit is invalid, since it holds no whole byte. */
export function isBase64(text: string): boolean {
  const digits = unpadded(text);
  return !NOT_A_DIGIT.test(digits) && /^={0,2}$/.test(text.slice(digits.length)) && digits.length % 4 !== 1;
}

function unpadded(text: string): string {
  const end = text.indexOf("=");
  return end === -1 ? text : text.slice(0, end);
}

/** Reads either alphabet, padded or not. Throws on anything else. */
export function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  return base64url.decode(
    text.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", ""),
  ) as Uint8Array<ArrayBuffer>;
}

/** The text of `toBase64Url`. */
export function fromBase64Url(encoded: string): string {
  const bytes = atob(encoded.replaceAll("-", "+").replaceAll("_", "/"));
  return NOT_ASCII.test(bytes) ? fromUtf8(fromBase64(encoded)) : bytes;
}

/** A2A accepts either alphabet and no padding; MCP only the standard form. */
export function standardBase64(text: string): string {
  const standard = inStandardAlphabet(unpadded(text));
  return standard.padEnd(Math.ceil(standard.length / 4) * 4, "=");
}

/** It goes through bytes, since `replaceAll` takes seconds for millions of matches. */
export function inStandardAlphabet(base64: string): string {
  if (!base64.includes("-") && !base64.includes("_")) return base64;
  const bytes = utf8(base64);
  for (let at = 0; at < bytes.length; at++) {
    if (bytes[at] === DASH) bytes[at] = PLUS;
    else if (bytes[at] === UNDERSCORE) bytes[at] = SLASH;
  }
  return fromUtf8(bytes);
}

/** Web Crypto hashes on another thread. For a text up to this long, the trip there costs more than the hash. */
const MAX_HASHED_IN_PLACE = 65_536;
let hashInPlace: ((text: string) => string) | undefined;

/** Lets a platform hash short texts on the calling thread. */
export function hashShortTextsBy(hash: (text: string) => string): void {
  hashInPlace = hash;
}

/** In hex. */
export async function sha256(data: string | Uint8Array<ArrayBuffer>): Promise<string> {
  if (hashInPlace && typeof data === "string" && data.length <= MAX_HASHED_IN_PLACE) return hashInPlace(data);
  const digest = await crypto.subtle.digest("SHA-256", typeof data === "string" ? utf8(data) : data);
  return Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** 256 random bits that are safe in a URL. */
export function newSecret(): string {
  return toBase64Url(crypto.getRandomValues(new Uint8Array(32)));
}

/** Compares in a time that says nothing about how near a guess came. */
export function timingSafeEqual(given: string, secret: string): boolean {
  let difference = given.length ^ secret.length;
  for (let i = 0; i < given.length; i++) difference |= given.charCodeAt(i) ^ secret.charCodeAt(i % secret.length);
  return difference === 0;
}

/** Eight hex digits (FNV-1a) that tell names apart. Not for anything that must resist forgery. */
export function shortHash(text: string): string {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(16).padStart(8, "0");
}

/** Caches the last result. Under load, many calls in a row convert the same millisecond. */
function memoizeLast<From, To>(convert: (from: From) => To): (from: From) => To {
  let last: { from: From; to: To } | undefined;
  return (from) => {
    if (!last || last.from !== from) last = { from, to: convert(from) };
    return last.to;
  };
}

export const isoTime = memoizeLast((time: number) => new Date(time).toISOString());
export const fromIsoTime = memoizeLast(Date.parse);

const idPrefix = memoizeLast((time: number) => {
  const digits = time.toString(16).padStart(12, "0");
  return `${digits.slice(0, 8)}-${digits.slice(8)}-7`;
});

/** A version 7 UUID: unguessable, and ordered by time so that indexes grow at one end. */
export function newId(now = Date.now()): string {
  return idPrefix(now) + crypto.randomUUID().slice(15);
}
