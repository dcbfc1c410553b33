/** One reply of `waybill__read`: a block with the data alone, and a block that says where the next page begins. */

import { WaybillError } from "../../../../protocol/errors.ts";
import { isContainer } from "../../../../protocol/json.ts";
import { toJson } from "../../../../protocol/json-text/number.ts";
import { writingJson } from "../../../../protocol/json-text/write.ts";
import type { ToolResult } from "../../../../protocol/mcp/tool.ts";
import { KEY } from "../../../../protocol/metadata.ts";
import { inTurns, type Sliced } from "../../../../protocol/slices.ts";
import type { Hold } from "../../../io/memory/hold.ts";
import { callToRead, isMedia, type ReadArguments, textBlock } from "./read-tool.ts";
import { counted, shapeOf } from "./shape.ts";
import { bytesOf, fitting, measuring, onCharacter } from "./size.ts";
import type { WholeResult } from "./whole-result.ts";

const MAX_SHAPE = 2000;
/** However long its pointer is, a page has room for some data. */
const MIN_ROOM = 256;
/** For `resultType`, and for the digits that the true offsets have beyond those that the room was measured with. */
const SLACK = 64;

interface Paging {
  args: ReadArguments;
  /** The most bytes that the reply's JSON may have. */
  size: number;
}

interface Page {
  unit: "characters" | "items";
  data: string;
  offset: number;
  end: number;
  total: number;
  remark?: string;
}

export async function readPage(whole: WholeResult, paging: Paging, hold: Hold): Promise<ToolResult> {
  const { unit, offset } = paging.args;
  const { pointer, value } = await whole.pick(paging.args.pointer, hold);
  const picked = { ...paging, args: { ...paging.args, pointer } };
  const media = whole.result.content.find((block) => block === value && isMedia(block));
  if (media && unit === undefined && !offset) return { content: [media] };

  const items = unit === "items" && typeof value === "string" ? await whole.jsonIn(value, hold) : value;
  if (Array.isArray(items) && unit !== "characters") return inTurns(pagingItems(items, picked));
  if (unit === "items") {
    throw new WaybillError("INVALID_ARGUMENTS", "Only an array has items. Give an array's pointer, or leave out unit.");
  }
  const text = await whole.textOf(value);
  // Later pages need no shape, and a text is not parsed for them.
  const json = offset || typeof value !== "string" ? value : await whole.jsonIn(value, hold).catch(() => undefined);
  return inTurns(pagingText(text, offset || !isContainer(json) ? undefined : json, picked));
}

function* pagingText(text: string, json: unknown, paging: Paging): Sliced<ToolResult> {
  const { offset: asked = 0, limit = Infinity } = paging.args;
  const offset = onCharacter(text, asked);
  const page = emptyPage("characters", offset, text.length);
  // A limit of 1 still gets a whole pair.
  const most = onCharacter(text, Math.min(text.length, asked + limit));
  const wanted = text.slice(offset, most > offset ? most : offset + 2);
  let data = yield* fitting(wanted, roomFor(page, paging));
  if (json !== undefined && data.length < wanted.length) {
    const byItems = Array.isArray(json) ? ', or give "unit":"items"' : "";
    page.remark = `It is JSON: ${shapeIn(json, paging)}\nTo pick a part, extend the pointer${byItems}.`;
    data = yield* fitting(wanted, roomFor(page, paging));
  }
  return replyOf({ ...page, data, end: offset + data.length }, paging);
}

function* pagingItems(items: unknown[], paging: Paging): Sliced<ToolResult> {
  const { taskId, pointer = "", offset = 0, limit = Infinity } = paging.args;
  const page = emptyPage("items", offset, items.length);
  let room = roomFor(page, paging);
  let end = offset;
  for (; end < items.length && end < offset + limit; end++) {
    // An item is escaped twice: as JSON, and within the block's text.
    room -= (yield* measuring(items[end], room)) > room ? Infinity : bytesOf(toJson(items[end])) - 1;
    if (room < 0) break;
  }
  if (end > offset || offset === items.length) {
    return replyOf({ ...page, data: yield* writingJson(items.slice(offset, end)), end }, paging);
  }
  const item = { taskId, pointer: `${pointer}/${offset}` };
  const remark =
    `Item ${offset} is too large for a page, so it is left out. It is: ${shapeIn(items[offset], paging)}\n` +
    `To read it, ${callToRead(item)}.`;
  return replyOf({ ...page, data: "[]", end: offset + 1, remark }, paging, item);
}

function emptyPage(unit: Page["unit"], offset: number, total: number): Page {
  if (offset <= total) return { unit, data: "", offset, end: offset, total };
  throw new WaybillError("INVALID_ARGUMENTS", `The offset is past the end. There are ${total} ${unit}.`);
}

function shapeIn(value: unknown, { size }: Paging): string {
  return shapeOf(value, Math.min(MAX_SHAPE, size / 5));
}

function roomFor(page: Page, paging: Paging): number {
  return Math.max(MIN_ROOM, paging.size - SLACK - bytesOf(replyOf({ ...page, end: page.total - 1 }, paging)));
}

/** `leftOut` reads the item that the page has passed over. */
function replyOf({ unit, data, offset, end, total, remark }: Page, { args }: Paging, leftOut?: ReadArguments) {
  const next = end < total ? { ...args, offset: end } : undefined;
  const words = [
    ...(leftOut ? [] : [`This is from offset ${offset} to ${end} of ${counted(total, unit.slice(0, -1))}.`]),
    ...(remark ? [remark] : []),
    next ? `For the next page, ${callToRead(next)}.` : "This is the last page.",
  ];
  return {
    content: [textBlock(data), textBlock(words.join("\n"))],
    _meta: { [KEY.page]: { unit, offset, total, next, leftOut } },
  };
}
