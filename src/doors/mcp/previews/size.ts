/** Sizes as a client gets them: bytes of UTF-8, with JSON's escapes. */

import { utf8 } from "../../../../protocol/encoding.ts";
import { toJson } from "../../../../protocol/json-text/number.ts";
import { costOf, jsonPieces } from "../../../../protocol/json-text/write.ts";
import { type Sliced, STEP, spend } from "../../../../protocol/slices.ts";

/** For a value that is known to be small. */
export function bytesOf(value: unknown): number {
  return utf8(toJson(value)).length;
}

/** The size of a value's JSON. Counting stops once it has passed `most`. */
export function* measuring(value: unknown, most = Infinity): Sliced<number> {
  let bytes = 0;
  for (const piece of costOf(value, STEP) <= STEP ? [toJson(value)] : jsonPieces(value)) {
    bytes += utf8(piece).length;
    if (bytes > most) break;
    if (spend(piece.length)) yield;
  }
  return bytes;
}

/** Moves a place within a surrogate pair to the pair's start. */
export function onCharacter(text: string, at: number): number {
  return at > 0 && (text.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at;
}

/** The longest start of a text that takes at most `room` bytes within a JSON string. */
export function* fitting(text: string, room: number): Sliced<string> {
  let [end, left] = [0, room];
  for (let stride = STEP; stride >= 1 && end < text.length; ) {
    const piece = text.slice(end, onCharacter(text, end + stride + 1));
    const bytes = bytesOf(piece) - 2;
    if (bytes > left) stride >>= 1;
    else [end, left] = [end + piece.length, left - bytes];
    if (spend(piece.length)) yield;
  }
  return text.slice(0, end);
}
