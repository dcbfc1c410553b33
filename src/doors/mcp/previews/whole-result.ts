import { hasCode, WaybillError } from "../../../../protocol/errors.ts";
import { isObject, type JsonObject, pointerOf, pointerSteps, valueAt } from "../../../../protocol/json.ts";
import { JSON_LIMITS, parseJsonInTurns } from "../../../../protocol/json-text/parse.ts";
import { writingJson } from "../../../../protocol/json-text/write.ts";
import type { ToolResult } from "../../../../protocol/mcp/tool.ts";
import { inTurns } from "../../../../protocol/slices.ts";
import type { Hold } from "../../../io/memory/hold.ts";
import { counted, keyList, quoted, shapeOf } from "./shape.ts";
import { measuring } from "./size.ts";

const MAY_BE_JSON = /^\s*[[{]/;
const INDEX = /^(0|[1-9]\d*)$/;
const MAX_KEY_LIST = 1000;
/** One pointer may pass through several texts, where JSON has JSON in a string. */
const MAX_PARSED = 4;

/** A value in a result. Only the text of all blocks together has no pointer. */
export interface Picked {
  pointer?: string;
  value: unknown;
}

/** A block's text, if it has any, and the steps that lead from the block to it. */
export function textIn(block: JsonObject): { steps: string[]; text: string } | undefined {
  const steps = block.type === "resource" ? ["resource", "text"] : ["text"];
  const text = valueAt(block, steps);
  return typeof text === "string" ? { steps, text } : undefined;
}

/** A result that is read in parts. It keeps what it has parsed and written, so that the next page costs only its own size. */
export class WholeResult {
  readonly result: ToolResult;
  #body: Picked | undefined;
  /** The latest last. */
  #parsed: { text: string; value: unknown }[] = [];
  #written: { value: unknown; text: string } | undefined;

  constructor(result: ToolResult) {
    this.result = result;
  }

  /** What is read without a pointer: the text, unless that is only a remark beside the structured content. */
  async body(): Promise<Picked> {
    if (this.#body) return this.#body;
    const { content, structuredContent } = this.result;
    const text = content.flatMap((block) => textIn(block)?.text ?? []).join("\n");
    const most = structuredContent === undefined ? 0 : 2 * (await inTurns(measuring(text)));
    const isRemark = most > 0 && (text === "" || (await inTurns(measuring(structuredContent, most))) > most);
    this.#body = isRemark ? { pointer: "/structuredContent", value: structuredContent } : { value: text };
    return this.#body;
  }

  /** The object or array that a text spells. Undefined if it spells none. */
  async jsonIn(text: string, hold: Hold): Promise<unknown> {
    if (!MAY_BE_JSON.test(text)) return undefined;
    const known = this.#parsed.findLast((other) => other.text === text);
    const value = known ? known.value : await parsed(text, hold);
    this.#parsed = [...this.#parsed.filter((other) => other !== known), { text, value }].slice(-MAX_PARSED);
    return value;
  }

  /** A string as it is, and any other value as JSON. */
  async textOf(value: unknown): Promise<string> {
    if (typeof value === "string") return value;
    if (this.#written && this.#written.value === value) return this.#written.text;
    const text = await inTurns(writingJson(value));
    this.#written = { value, text };
    return text;
  }

  /** Follows a JSON Pointer, also into a text that is JSON. One that names no field of the result begins at its body. */
  async pick(pointer: string | undefined, hold: Hold): Promise<Picked> {
    if (pointer === undefined) {
      const body = await this.body();
      if (body.value !== "" || this.result.content.length === 0) return body;
      throw new WaybillError(
        "INVALID_ARGUMENTS",
        "The result has no text. Give a block's pointer, such as /content/0.",
      );
    }
    const steps = pointerSteps(pointer);
    let value: unknown = this.result;
    if (steps.length > 0 && valueAt(value, steps.slice(0, 1)) === undefined) {
      const body = (await this.body()).value;
      value =
        (typeof body === "string" ? await this.jsonIn(body, hold) : body) ?? this.result.structuredContent ?? value;
    }
    for (const [at, step] of steps.entries()) {
      const parent = typeof value === "string" ? ((await this.jsonIn(value, hold)) ?? value) : value;
      value = Array.isArray(parent) && !INDEX.test(step) ? undefined : valueAt(parent, [step]);
      if (value !== undefined) continue;
      const place = at === 0 ? "the top" : pointerOf(steps.slice(0, at));
      const own =
        at === 0 && parent !== this.result ? ` The result's own are ${keyList(this.result, MAX_KEY_LIST / 4)}.` : "";
      const isInData = valueAt(this.result.structuredContent, steps) !== undefined;
      const data = isInData ? ` For the data's, begin the pointer with /structuredContent.` : "";
      throw new WaybillError(
        "INVALID_ARGUMENTS",
        `There is no ${quoted(step)} at ${place}. ${choicesIn(parent)}${own}${data}`,
      );
    }
    return { pointer, value };
  }
}

function parsed(text: string, hold: Hold): Promise<unknown> {
  const reserve = (bytes: number) => {
    if (hold.tryReserve(bytes, "request")) return undefined;
    throw new WaybillError("INVALID_ARGUMENTS", "There is no memory to parse this text now. Read it by characters.");
  };
  return parseJsonInTurns(text, JSON_LIMITS, reserve).catch((error: unknown) => {
    if (hasCode(error, "INVALID_ARGUMENTS")) throw error;
  });
}

function choicesIn(value: unknown): string {
  if (isObject(value)) return `The keys there are ${keyList(value, MAX_KEY_LIST)}.`;
  if (Array.isArray(value)) return `It is an array of ${counted(value.length, "item")}, numbered from 0.`;
  return `It is ${typeof value === "string" ? "text that is not JSON" : `of the type ${shapeOf(value, 0)}`}, and has no keys.`;
}
