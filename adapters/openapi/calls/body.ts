/** Writes a request's body. */
import { fromBase64, isBase64, utf8 } from "../../../protocol/encoding.ts";
import { attempt } from "../../../protocol/errors.ts";
import { isContainer, isObject } from "../../../protocol/json.ts";
import { toJson } from "../../../protocol/json-text/number.ts";
import { stringifyInTurns } from "../../../protocol/json-text/write.ts";
import { readBody } from "../../../src/io/body.ts";
import { percentDecoded } from "../../../src/io/outbound/url-login.ts";
import { isConcrete, isJsonType } from "../media-types.ts";
import { BODY, type Body, type Field } from "../operation.ts";
import { invalid } from "./arguments.ts";
import { pairsOf, percentEncoded, queryOf, textOf, unescaped } from "./styles.ts";

const BYTES = "application/octet-stream";

interface Content {
  content: string | Uint8Array;
  mediaType: string;
}

interface FormPart extends Partial<Content> {
  name: string;
  filename?: string;
  content: Content["content"];
}

export async function encodedBody({ format, mediaType, fields = [] }: Body, value: unknown): Promise<Content> {
  switch (format) {
    case "json":
      return { content: isContainer(value) ? await stringifyInTurns(value) : toJson(value), mediaType };
    case "text":
      if (typeof value !== "string") throw invalid(`${BODY} takes a string, in ${mediaType}.`);
      return {
        content: value,
        mediaType:
          /^text\/[^;]*$/.test(mediaType) && /\P{ASCII}/u.test(value) ? `${mediaType}; charset=utf-8` : mediaType,
      };
    case "file": {
      const file = fileOf(BODY, value);
      return { content: file.content, mediaType: (mediaType === BYTES && file.mediaType) || mediaType };
    }
    case "form":
      return {
        content: queryOf(valuesOf(value, fields).flatMap(([field, item]) => pairsOf(field, item, percentEncoded))),
        mediaType,
      };
    case "multipart":
      return multipart(valuesOf(value, fields).flatMap(([field, item]) => partsOf(field, item)));
  }
}

/** A form's values, each with its field. Without a style, a list is its field repeated, and an object is JSON. */
function valuesOf(form: unknown, fields: Field[]): [Field, unknown][] {
  if (!isObject(form)) throw invalid(`${BODY} takes an object, with the fields of a form.`);
  return Object.entries(form).flatMap(([name, value]) => {
    const field = fields.find((one) => one.name === name) ?? { name };
    const isRepeated = Array.isArray(value) && !field.style && (field.isFile || !isJsonType(field.mediaType ?? ""));
    return (isRepeated ? value : [value])
      .filter((item) => item !== null)
      .map((item): [Field, unknown] => [field, item]);
  });
}

function partsOf(field: Field, value: unknown): FormPart[] {
  const { name, style, isFile, mediaType } = field;
  if (isFile) {
    const file = fileOf(name, value);
    const declared = mediaType && isConcrete(mediaType) ? mediaType : BYTES;
    return [{ name, content: file.content, filename: file.filename ?? name, mediaType: file.mediaType ?? declared }];
  }
  if (style) return pairsOf(field, value, unescaped).map(([key, content]) => ({ name: key, content }));
  return [{ name, content: textOf(field, value), mediaType: isContainer(value) ? "application/json" : mediaType }];
}

/** RFC 7578. `FormData` would rewrite the line ends of a text, and can't give it a media type. */
async function multipart(parts: FormPart[]): Promise<Content> {
  const boundary = crypto.randomUUID();
  const quoted = (text: string) => `"${text.replace(/["\\\r\n]/g, encodeURIComponent)}"`;
  const pieces = parts.flatMap(({ name, filename, mediaType, content }) => [
    `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(name)}`,
    filename === undefined ? "" : `; filename=${quoted(filename)}`,
    mediaType === undefined ? "\r\n\r\n" : `\r\nContent-Type: ${mediaType}\r\n\r\n`,
    content,
    "\r\n",
  ]);
  const chunks = [...pieces, `--${boundary}--\r\n`].map((piece) => (typeof piece === "string" ? utf8(piece) : piece));
  return { content: await readBody(chunks), mediaType: `multipart/form-data; boundary=${boundary}` };
}

/** Base64, or a data URL (RFC 2397), which may give the file's type and its `name`. Without padding, most words are base64. */
function fileOf(argument: string, value: unknown): { content: Uint8Array; mediaType?: string; filename?: string } {
  const [, head = ";base64", data = value] =
    (typeof value === "string" && /^data:([^,]{0,1000}),(.*)$/s.exec(value)) || [];
  const [type = "", ...parameters] = head.split(";");
  const isEncoded = parameters.includes("base64");
  if (typeof data !== "string" || (isEncoded && !(isBase64(data) && data.length % 4 === 0))) {
    throw invalid(
      `${argument} takes a file: base64 with its padding, or a data URL such as data:text/plain;name=a.txt,TEXT.`,
    );
  }
  const name = parameters.find((parameter) => parameter.startsWith("name="))?.slice("name=".length);
  return {
    content: isEncoded ? fromBase64(data) : data.includes("%") ? percentDecoded(data) : utf8(data),
    mediaType: isConcrete(type) ? type : undefined,
    filename: name && (attempt(() => decodeURIComponent(name)) ?? name),
  };
}
