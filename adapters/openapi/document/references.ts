/** Follows `$ref` through the files of a document. */
import { attempt, messageOf } from "../../../protocol/errors.ts";
import { isObject, type JsonObject, pointerSteps, valueAt } from "../../../protocol/json.ts";
import type { DocumentReader } from "./files.ts";

const MAX_HOPS = 32;

/** A part of a document, with the file against which its references are resolved. */
export interface Located<Value = unknown> {
  value: Value;
  file: URL;
}

export class References {
  readonly #reader: DocumentReader;
  readonly #targets = new Map<string, Located & { url: string }>();

  constructor(reader: DocumentReader) {
    this.#reader = reader;
  }

  /** What one reference points at. `url` is the same for all references to it. */
  async target(ref: string, from: URL): Promise<Located & { url: string }> {
    const key = `${from.href} ${ref}`;
    const target = this.#targets.get(key) ?? (await this.#find(ref, from));
    this.#targets.set(key, target);
    return target;
  }

  /** The object at the end of a chain of references. Fields beside a reference win over those of its target. */
  async follow(start: Located): Promise<Located<JsonObject>> {
    let { value, file } = start;
    let beside: JsonObject = {};
    for (let hops = 0; hops < MAX_HOPS; hops++) {
      if (!isObject(value)) return { value: beside, file };
      const { $ref, ...fields } = value;
      beside = { ...fields, ...beside };
      if (typeof $ref !== "string") return { value: beside, file };
      ({ value, file } = await this.target($ref, file));
    }
    throw new Error(`the $ref ${quoted(valueAt(start.value, ["$ref"]))} leads only to itself`);
  }

  async #find(ref: string, from: URL): Promise<Located & { url: string }> {
    const file = attempt(() => new URL(ref, from));
    if (!file) throw new Error(`the $ref ${quoted(ref)} is no address`);
    const pointer = attempt(() => decodeURIComponent(file.hash.slice(1))) ?? file.hash.slice(1);
    file.hash = "";
    const whole = await this.#reader.read(file).catch((error: unknown) => {
      throw new Error(`the file of the $ref ${quoted(ref)} can't be read: ${messageOf(error)}`);
    });
    const value = /^(\/|$)/.test(pointer) ? valueAt(whole, pointerSteps(pointer)) : undefined;
    if (!isObject(value) && typeof value !== "boolean") throw new Error(`the $ref ${quoted(ref)} leads nowhere`);
    return { value, file, url: `${file.href}#${pointer}` };
  }
}

function quoted(ref: unknown): string {
  return JSON.stringify(String(ref).slice(0, 200));
}
