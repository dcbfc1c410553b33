/** A handle or a blob that repeats its task's request is stored with a pointer to that, and made whole when it is read. */

import { exactCanonicalJson } from "../../../protocol/canonical.ts";
import { fromBase64Url, shortHash, toBase64Url } from "../../../protocol/encoding.ts";
import { attempt } from "../../../protocol/errors.ts";
import { isObject, type JsonObject, pick } from "../../../protocol/json.ts";
import { fromJson, toJson } from "../../../protocol/json-text/number.ts";
import type { HandoffRecord } from "../../../src/tasks/store.ts";
import type { TaskRecord, Turn } from "../../../src/tasks/task.ts";
import type { Head } from "./payloads.ts";
import { requestRowsOf, turnIn } from "./payloads.ts";

/** Neither JSON nor base64 has this character. */
const SEPARATOR = "\n";
const USUAL_HEADER = { name: "~", text: toBase64Url('{"alg":"EdDSA","typ":"waybill+jwt","kid":"') };
/** A request that weighs more than this is never inside a handle. */
const MAX_INLINE_WEIGHT = 2 ** 20;

/** Reads a row of the task's payloads by its name. */
type ReadRow = (name: string) => Promise<string>;

/** How a blob is made: from a row, from one item of a row, or from an object whose `fields` are rows. */
type Source = { row: string; item?: number } | { object: JsonObject; fields: Record<string, string> };

function latestRowsOf({ turns }: TaskRecord) {
  const latest = turns.at(-1);
  return latest ? requestRowsOf(latest, turns.length - 1) : [];
}

/** A text that a handle repeats, and the name under which it is found again. */
type Repeat = [name: string, text: string];

/** What the claims of most handles have, in their order there. The names and the texts are a stored format. */
function phrasesOf({ id, owner, contextId, issuer }: TaskRecord): Repeat[] {
  return [
    ["a", '{"v":1,"jti":"'],
    ["b", `,"iss":"${issuer}","sub":"${owner}`],
    ["c", `","task":"${id}","contextId":"${contextId}","path":[`],
    ["d", '],"parents":[],"budget":{"hops":'],
    ["e", '},"payload":{"skill":"'],
  ];
}

/**
 * The pieces of the latest message. One with a row has that row's name, and any other is named as `0:parts`, or as
 * `0:text`, since a tool gets a text as one of its arguments. A checksum follows, so that an edit is known for one.
 */
function requestOf(task: TaskRecord): Repeat[] {
  const index = task.turns.length - 1;
  const rows = latestRowsOf(task);
  const pieces: { name: string; value: unknown }[] = rows.filter(({ weight }) => weight <= MAX_INLINE_WEIGHT);
  const parts = task.turns[index]?.content.parts;
  if (parts && rows[0]?.field !== "parts") {
    const text = parts[0]?.text;
    pieces.unshift({ name: `${index}:${text === undefined ? "parts" : "text"}`, value: text ?? parts });
  }
  return pieces.map(({ name, value }) => {
    const text = toJson(value);
    return [`${name} ${shortHash(text)}`, text];
  });
}

/** Gives the handle's header, its signature, and then the text of its claims in turns with the names of repeats. */
export function foldHandle(handle: string, task: TaskRecord): string {
  const [header = "", encoded = "", signature] = handle.split(".");
  const claims = attempt(() => fromBase64Url(encoded)) ?? "";
  const pieces = [header.replace(USUAL_HEADER.text, USUAL_HEADER.name), signature];
  let from = 0;
  for (const [name, text] of [...phrasesOf(task), ...requestOf(task)]) {
    const at = claims.indexOf(text, from);
    if (at < 0) continue;
    pieces.push(claims.slice(from, at), name);
    from = at + text.length;
  }
  return from === 0 ? handle : [...pieces, claims.slice(from)].join(SEPARATOR);
}

export async function unfoldHandle(
  stored: string,
  readHead: () => Promise<Head>,
  read: ReadRow,
): Promise<Pick<HandoffRecord, "handle" | "isRequestEdited">> {
  if (!stored.includes(SEPARATOR)) return { handle: stored };
  const [header = "", signature, ...pieces] = stored.split(SEPARATOR);
  const head = await readHead();
  const phrases = new Map(phrasesOf(head));
  let isRequestEdited: true | undefined;
  const textOf = async (repeat: string) => {
    const [name = "", checksum] = repeat.split(" ");
    const text = phrases.get(name) ?? (await pieceOfRequest(name, head, read));
    if (checksum !== undefined && checksum !== shortHash(text)) isRequestEdited = true;
    return text;
  };
  const texts = await Promise.all(pieces.map((piece, at) => (at % 2 === 0 ? piece : textOf(piece))));
  const whole = [header.replace(USUAL_HEADER.name, USUAL_HEADER.text), toBase64Url(texts.join("")), signature];
  return { handle: whole.join("."), isRequestEdited };
}

async function pieceOfRequest(name: string, head: Head, read: ReadRow): Promise<string> {
  const [index = "", piece] = name.split(":");
  if (!piece) return read(name);
  const { parts } = (turnIn(head, Number(index)) ?? fromJson<Turn>(await read(index))).content;
  return toJson((piece === "text" ? parts[0]?.text : parts) ?? null);
}

/** Returns undefined for a blob that is no part of the request, and so needs a row of its own. */
export function sourceOfBlob(blob: unknown, task: TaskRecord): string | undefined {
  const fields: Record<string, string> = {};
  for (const { name, field, value } of latestRowsOf(task)) {
    if (isSame(blob, value)) return toJson({ row: name } satisfies Source);
    const item = Array.isArray(value) ? value.findIndex((part) => isSame(blob, part)) : -1;
    if (item >= 0) return toJson({ row: name, item } satisfies Source);
    if (isObject(blob) && isSame(blob[field], value)) fields[field] = name;
  }
  if (!isObject(blob) || Object.keys(fields).length === 0) return undefined;
  return toJson({ object: pick(blob, (key) => !(key in fields)) ?? {}, fields } satisfies Source);
}

export async function blobFrom(stored: string, read: ReadRow): Promise<string> {
  const source: Source = fromJson(stored);
  const valueIn = async (row: string) => fromJson<unknown[]>(await read(row));
  if ("row" in source) {
    const value = await valueIn(source.row);
    return exactCanonicalJson(source.item === undefined ? value : value[source.item]);
  }
  for (const [field, row] of Object.entries(source.fields)) source.object[field] = await valueIn(row);
  return exactCanonicalJson(source.object);
}

/** Whether two values are the same JSON. What a handoff did not change is the very same object, so this is quick. */
function isSame(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, at) => isSame(item, b[at]));
  if (!isObject(a) || !isObject(b)) return false;
  const own = (object: JsonObject, key: string) => (Object.hasOwn(object, key) ? object[key] : undefined);
  return (
    Object.keys(a).every((key) => isSame(a[key], own(b, key))) &&
    Object.keys(b).every((key) => b[key] === undefined || Object.hasOwn(a, key))
  );
}
