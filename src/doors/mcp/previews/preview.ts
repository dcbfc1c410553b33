/** Makes what a client gets in place of a large result: its shape, its start, the blocks that fit, and a link. */

import { type JsonObject, pointerOf, valueAt } from "../../../../protocol/json.ts";
import { jsonPieces } from "../../../../protocol/json-text/write.ts";
import type { ToolResult } from "../../../../protocol/mcp/tool.ts";
import { KEY } from "../../../../protocol/metadata.ts";
import { inTurns, type Sliced } from "../../../../protocol/slices.ts";
import { formatSize } from "../../../config/units.ts";
import type { Hold } from "../../../io/memory/hold.ts";
import { RESULT_SCHEME } from "../preview-size.ts";
import { callToRead, isMedia, textBlock } from "./read-tool.ts";
import { counted, countingLines, quoted, shapeOf } from "./shape.ts";
import { bytesOf, fitting, measuring } from "./size.ts";
import { textIn, WholeResult } from "./whole-result.ts";

/** The most bytes that our own words, the link and the JSON around them take. */
const MAX_FRAME = 1150;
const MAX_OUTLINE = 4000;
/** Of more blocks than this, only the first are described. */
const MAX_BLOCKS = 12;
/** What a block may gain on its way to an older revision. */
const MAX_DOWNGRADE = 80;

export interface PreviewOptions {
  taskId: string;
  /** The most bytes that the preview's JSON may have. */
  size: number;
  hold: Hold;
}

export async function previewOf(result: ToolResult, { taskId, size, hold }: PreviewOptions): Promise<ToolResult> {
  const whole = new WholeResult(result);
  const body = await whole.body();
  const bytes = await inTurns(measuring(result));

  let room = size - MAX_FRAME;
  const meta = await inTurns(fittingMeta(result._meta ?? {}, room / 3));
  room -= bytesOf(meta);
  const outline = await outlineOf(whole, { room: Math.min(MAX_OUTLINE, 0.75 * room), hold, meta });
  room -= bytesOf(outline);
  const others = body.pointer === undefined ? pastStart(result.content, size) : result.content;
  const kept = await inTurns(fittingBlocks(others, 0.75 * room));

  const preview = (start: string, offset: number, isAll: boolean): ToolResult => {
    const next = { taskId, pointer: body.pointer, unit: body.pointer ? ("characters" as const) : undefined, offset };
    const name = body.pointer ?? "its text";
    const words = [
      `This is only a part of the ${result.isError ? "error" : "result"}, which has ${formatSize(bytes)}. The whole has:`,
      outline,
      ...(body.value === "" ? [] : [`The next block is ${isAll ? "all" : "the start"} of ${name}.`]),
      ...(kept.length > 0 ? [`It also comes with ${counted(kept.length, "whole block")}.`] : []),
      ...(isAll ? [] : [`To read on, ${callToRead(next)}.`]),
      `To pick a part, or to see an image, ${callToRead({ taskId, pointer: "…" })}. Its JSON Pointer is one of those ` +
        "above, and may go on into JSON. Don't repeat the first call.",
    ];
    const link = {
      type: "resource_link",
      uri: RESULT_SCHEME + taskId,
      name: "whole result",
      mimeType: "application/json",
    };
    return {
      content: [textBlock(words.join("\n")), ...(body.value === "" ? [] : [textBlock(start)]), ...kept, link],
      isError: result.isError,
      _meta: { ...meta, [KEY.preview]: { taskId, bytes, next: isAll ? undefined : next } },
    };
  };
  const text = typeof body.value === "string" ? body.value : await inTurns(startOfJson(body.value, size));
  const taken = (await inTurns(measuring(preview("", size, false)))) + MAX_DOWNGRADE * (kept.length + 1);
  const start = await inTurns(fitting(text, size - taken));
  return preview(start, start.length, start.length === text.length);
}

/** All of a value's JSON, or more than `length` characters of it. */
function* startOfJson(value: unknown, length: number): Sliced<string> {
  let text = "";
  for (const piece of jsonPieces(value)) {
    text += piece;
    if (text.length > length) break;
    yield;
  }
  return text;
}

/** The blocks that the start of the text doesn't show, such as an image or a closing remark. */
function pastStart(content: JsonObject[], size: number): JsonObject[] {
  let before = 0;
  return content.filter((block) => {
    const text = textIn(block)?.text;
    if (text === undefined) return true;
    before += text.length;
    return before - text.length > size && content.length <= MAX_BLOCKS;
  });
}

function* fittingBlocks(blocks: JsonObject[], room: number): Sliced<JsonObject[]> {
  const kept: JsonObject[] = [];
  let left = room;
  for (const block of blocks) {
    const bytes = (yield* measuring(block, left)) + MAX_DOWNGRADE;
    if (bytes > left) continue;
    kept.push(block);
    left -= bytes;
  }
  return kept;
}

/** The entries that fit. Those that programs branch on go first. */
function* fittingMeta(meta: JsonObject, room: number): Sliced<JsonObject> {
  const kept: [string, unknown][] = [];
  let left = room;
  for (const key of new Set([KEY.error, KEY.task, ...Object.keys(meta)])) {
    const bytes = meta[key] === undefined ? Infinity : yield* measuring([key, meta[key]], left);
    if (bytes > left) continue;
    kept.push([key, meta[key]]);
    left -= bytes;
  }
  return Object.fromEntries(kept);
}

interface Line {
  words: string;
  json?: unknown;
}

/** A line for each part of the result, in at most `room` bytes. `meta` is what the preview keeps of `_meta`. */
async function outlineOf(whole: WholeResult, { room, hold, meta }: { room: number; hold: Hold; meta: JsonObject }) {
  const { content, structuredContent, isError: _, _meta = {}, ...fields } = whole.result;
  const lines: Line[] = [];
  const addJson = async (key: string, json: unknown) =>
    lines.push({ words: `${pointerOf([key])}: JSON of ${formatSize(await inTurns(measuring(json)))}`, json });

  if (structuredContent !== undefined) await addJson("structuredContent", structuredContent);
  if (content.length > 1) lines.push({ words: `/content: ${content.length} blocks` });
  for (const [at, block] of content.slice(0, MAX_BLOCKS).entries()) lines.push(await lineOf(whole, block, at, hold));
  if (Object.keys(_meta).some((key) => _meta[key] !== meta[key])) await addJson("_meta", _meta);
  for (const key of Object.keys(fields).slice(0, MAX_BLOCKS)) await addJson(key, fields[key]);

  // A shape with no room still takes a few bytes, to say how many keys or items there are.
  const written = (shown: Line[], each: number) =>
    [
      ...shown.map(({ words, json }) => `${words}${json === undefined ? "" : `: ${shapeOf(json, each)}`}`),
      ...(shown.length < lines.length || content.length > MAX_BLOCKS ? ['and more, which the pointer "" has'] : []),
    ].join("\n");
  const shown = [...lines];
  while (shown.length > 0 && bytesOf(written(shown, 0)) > room) shown.pop();
  const shapes = shown.filter(({ json }) => json !== undefined).length;
  return written(shown, (room - bytesOf(written(shown, 0))) / shapes);
}

async function lineOf(whole: WholeResult, block: JsonObject, at: number, hold: Hold): Promise<Line> {
  const found = textIn(block);
  if (!found) {
    const mimeType = block.mimeType ?? valueAt(block, ["resource", "mimeType"]);
    const kind = `${block.type}${typeof mimeType === "string" ? ` ${quoted(mimeType)}` : ""}`;
    const words = `/content/${at}: ${kind} of ${formatSize(await inTurns(measuring(block)))}`;
    return { words, json: isMedia(block) ? undefined : block };
  }
  const { steps, text } = found;
  const length = `${counted(text.length, "character")} in ${counted(await inTurns(countingLines(text)), "line")}`;
  // A gateway that is short of memory still gives the preview, without this shape.
  const json = await whole.jsonIn(text, hold).catch(() => undefined);
  return { words: `${pointerOf(["content", at, ...steps])}: ${length}${json ? " of JSON" : ""}`, json };
}
