/** Writes values in OpenAPI's styles, which follow RFC 6570. Whatever a value holds, it stays one value. */
import { attempt } from "../../../protocol/errors.ts";
import { isContainer, isObject } from "../../../protocol/json.ts";
import { toJson } from "../../../protocol/json-text/number.ts";
import { isJsonType } from "../media-types.ts";
import type { Field } from "../operation.ts";
import { invalid } from "./arguments.ts";

/** A name as it is, and a value as `encode` has left it. */
export type Pair = [name: string, value: string];

type Encode = (text: string) => string;

const DELIMITERS: Record<string, string> = { spaceDelimited: " ", pipeDelimited: "|" };
/** Of the reserved characters, `allowReserved` can't keep `#`, `&`, `=`, `+`, `;` or brackets, which would end the value. */
const HARMLESS = /%(3A|2F|3F|40|24|2C)/g;

export function percentEncoded(text: string): string {
  const encoded = attempt(() => encodeURIComponent(text));
  if (encoded === undefined) throw invalid("A value has half of a character, which no URL can hold.");
  return encoded;
}

/** Not every server decodes a cookie, so what one can hold (RFC 6265, 4.1.1) stays as it is, but for `%` itself. */
export const cookieEncoded: Encode = (text) => text.replace(/[^!-~]|["%,;\\]/gu, percentEncoded);

export const unescaped: Encode = (text) => text;

/** A value in a path or a header. */
export function expanded(field: Field, value: unknown, encode: Encode): string {
  const { name, style, explode = false } = field;
  if (style === "matrix") {
    return pairsOf({ ...field, explode }, value, encode)
      .map(([key, text]) => `;${encode(key)}${text && `=${text}`}`)
      .join("");
  }
  const prefix = style === "label" ? "." : "";
  if (!style || !isContainer(value)) return prefix + encode(textOf(field, value));
  const delimiter = style === "label" && explode ? "." : ",";
  if (!explode || !isObject(value)) return prefix + joined(name, itemsOf(value).map(encode), delimiter);
  const members = membersOf(value).map(([key, item]) => `${encode(key)}=${encode(plain(item))}`);
  return prefix + joined(name, members, delimiter);
}

/** A value in a query, a cookie or a form. */
export function pairsOf(field: Field, value: unknown, given: Encode): Pair[] {
  const { name, style, explode = style === "form", allowReserved } = field;
  const encode: Encode =
    allowReserved && given !== unescaped ? (text) => given(text).replace(HARMLESS, decodeURIComponent) : given;
  if (!style || !isContainer(value)) return [[name, encode(textOf(field, value))]];
  if (style === "deepObject") return nested(name, value).map(([key, text]) => [key, encode(text)]);
  if (explode) return membersOf(value).map(([key, item]) => [Array.isArray(value) ? name : key, encode(plain(item))]);
  const delimiter = DELIMITERS[style];
  const items = itemsOf(value).map(given);
  return items.length === 0 ? [] : [[name, joined(name, items, delimiter ? given(delimiter) : ",")]];
}

export function queryOf(pairs: Pair[]): string {
  return pairs.map(([name, value]) => `${percentEncoded(name)}=${value}`).join("&");
}

/** A value without a style. */
export function textOf({ mediaType = "" }: Field, value: unknown): string {
  return isJsonType(mediaType) ? toJson(value) : plain(value);
}

/** The spec stops at one level. Deeper values are written as Rails, PHP and Stripe read them: `a[b][0]=c`. */
function nested(name: string, value: unknown): Pair[] {
  if (!isContainer(value)) return [[name, plain(value)]];
  return membersOf(value).flatMap(([key, item]) => {
    if (/[[\]]|^$/.test(key))
      throw invalid(`A key in ${name} is empty or has a bracket, which would change its shape.`);
    return nested(`${name}[${key}]`, item);
  });
}

function joined(name: string, items: string[], delimiter: string): string {
  if (!items.some((item) => item.includes(delimiter))) return items.join(delimiter);
  throw invalid(
    `An item of ${name} holds ${JSON.stringify(decodeURIComponent(delimiter))}, which is what parts its items.`,
  );
}

function itemsOf(value: object): string[] {
  return membersOf(value).flatMap(([key, item]) => (Array.isArray(value) ? plain(item) : [key, plain(item)]));
}

function membersOf(value: object): [string, unknown][] {
  return Object.entries(value).filter(([, item]) => item !== null);
}

function plain(value: unknown): string {
  // From 1e21 on, `String` would write an exponent, which no server takes for an integer.
  if (typeof value === "number" && Number.isInteger(value)) return String(BigInt(value));
  return isContainer(value) ? toJson(value) : String(value);
}
