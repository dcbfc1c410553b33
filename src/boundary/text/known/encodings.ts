/** The encodings in which a secret may appear: in JSON, in a URL and within base64. */
import { fromUtf8, standardBase64, toBase64Url, utf8 } from "../../../../protocol/encoding.ts";
import { escapeJson } from "../../../../protocol/json.ts";

export function encodingsOf(secret: string): string[] {
  const bytes = utf8(secret);
  const json = escapeJson(secret);
  // By way of the bytes, because a lone surrogate makes encodeURIComponent throw.
  const url = encodeURIComponent(fromUtf8(bytes));
  const whole = toBase64Url(bytes);
  const base64 = [whole, ...base64Within(bytes)];
  const encodings = [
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
  ];
  return [...new Set(encodings)];
}

/** The base64url characters that depend on `bytes` alone, for each offset that they can have in a group of three. */
export function base64Within(bytes: Uint8Array): string[] {
  return [0, 1, 2].map((offset) => {
    const shifted = new Uint8Array(offset + bytes.length);
    shifted.set(bytes, offset);
    return toBase64Url(shifted).slice(Math.ceil((offset * 4) / 3), Math.floor((shifted.length * 4) / 3));
  });
}
