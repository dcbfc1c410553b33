/** Files in base64. Their text is read as one character to a byte, so every encoding comes back as it went in. */
import { utf8 } from "../../protocol/encoding.ts";

/** In base64 characters: enough to turn an image away without decoding it. */
const HEAD = 512;
/** Control characters that text doesn't have, or the start of a document whose offsets a marker would break. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
const BINARY = /[\x00-\x06\x0e-\x1a\x1c-\x1f]|^%PDF-/;
const DATA_URL = /(data:[\w/+.;=-]{0,128};base64,)([\w+/-]+={0,2})/g;

type Strip = (text: string) => string;

/** The text of a file, judged by its content. A binary has none. */
export function textOfFile(base64: string): string | undefined {
  try {
    const head = base64.slice(0, HEAD).replace(/\s/g, "");
    if (BINARY.test(decode(head.slice(0, head.length - (head.length % 4))))) return undefined;
    const text = decode(base64);
    return BINARY.test(text) ? undefined : text;
  } catch {
    return undefined;
  }
}

export function stripFile(base64: string, strip: Strip): string {
  const text = textOfFile(base64);
  const stripped = text && strip(text);
  return stripped && stripped !== text ? btoa(stripped) : base64;
}

/** Strips text, and the files that it holds as data: URLs (RFC 2397). */
export function stripWithFiles(text: string, strip: Strip, stripBase64: Strip): string {
  if (!text.includes(";base64,")) return strip(text);
  const pieces = text.split(DATA_URL);
  return pieces.map((piece, index) => (index % 3 === 2 ? stripBase64(piece) : strip(piece))).join("");
}

/** How a text reads inside a file. */
export function spellingInFile(text: string): string {
  return Array.from(utf8(text), (byte) => String.fromCharCode(byte)).join("");
}

function decode(base64: string): string {
  return atob(base64.replaceAll("-", "+").replaceAll("_", "/"));
}
