/** Copies the schemas of requests out of a document. A reference is never expanded, but points into `$defs`. */
import { shortHash } from "../../../protocol/encoding.ts";
import { isObject, type JsonObject, pick } from "../../../protocol/json.ts";
import { ExactNumber, marked, toJson } from "../../../protocol/json-text/number.ts";
import type { Located, References } from "./references.ts";
import { type Dialect, upgradedSchema } from "./upgrade.ts";

const DEFS = "#/$defs/";
const MAPS = ["properties", "patternProperties", "dependentSchemas"];
const LISTS = ["allOf", "anyOf", "oneOf", "prefixItems"];
const SLOTS = [
  ...["items", "contains", "additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties"],
  ...["not", "if", "then", "else"],
];
/** With the three lists above, all that says something about a request. Other keywords are left out. */
const VALUES = [
  ...["type", "format", "title", "description", "enum", "const", "default", "required", "dependentRequired"],
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "pattern"],
  ...["minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "minProperties", "maxProperties"],
  ...["nullable", "x-nullable", "deprecated", "contentEncoding", "contentMediaType"],
];
const MAX_EXAMPLE = 100;
const MAX_KINDS = 50;
/** YAML's aliases can make a small file endless. */
const MAX = { depth: 100, values: 2_000_000 };
/** The characters of one tool's `$defs`. In some documents every schema leads to every other. */
const MAX_DEFINED = 256 * 1024;
const LEFT_OUT = "Too large to show here. The API's own manual describes it.";

interface Definition {
  schema: JsonObject;
  size: number;
  /** The names of those that it refers to. */
  uses: string[];
}

export class Schemas {
  readonly #references: References;
  readonly #dialect: Dialect;
  readonly #names = new Map<string, string>();
  readonly #sources = new Map<string, Located>();
  readonly #definitions = new Map<string, Promise<Definition>>();
  #values = 0;

  constructor(references: References, dialect: Dialect) {
    this.#references = references;
    this.#dialect = dialect;
  }

  /** A copy that is still to be upgraded. */
  async copy({ value, file }: Located, depth = 0): Promise<JsonObject> {
    this.#count(depth);
    if (!isObject(value)) return value === false ? { not: {} } : {};
    const inner = (child: unknown) => this.copy({ value: child, file }, depth + 1);
    const copy: JsonObject = {};
    for (const [keyword, member] of Object.entries(await this.#forRequests({ value, file }))) {
      if (keyword === "$ref" && typeof member === "string") copy.$ref = DEFS + (await this.#nameOf(member, file));
      else if (VALUES.includes(keyword)) copy[keyword] = this.#data(member, depth);
      else if (SLOTS.includes(keyword)) copy[keyword] = typeof member === "boolean" ? member : await inner(member);
      else if (LISTS.includes(keyword) && Array.isArray(member)) copy[keyword] = await inOrder(member, inner);
      else if (MAPS.includes(keyword) && isObject(member)) {
        const entries = await inOrder(Object.entries(member), async ([name, child]) => [name, await inner(child)]);
        copy[keyword] = Object.fromEntries(entries);
      }
    }
    if (isObject(value.discriminator)) copy.description = withKinds(copy.description, value.discriminator);
    const example = Array.isArray(value.examples) ? value.examples[0] : value.example;
    if (typeof example === "string" && example.length <= MAX_EXAMPLE) copy.examples = [example];
    return copy;
  }

  /** An upgraded schema with its own reference replaced, since clients look for a `type` on each argument. */
  async opened(schema: unknown): Promise<JsonObject> {
    if (!isObject(schema)) return {};
    const { $ref, ...beside } = schema;
    if (typeof $ref !== "string") return schema;
    const { schema: target } = await this.#definition($ref.slice(DEFS.length));
    const isNarrowed = Object.keys(beside).some((keyword) => keyword !== "description" && keyword in target);
    return isNarrowed ? schema : { ...(await this.opened(target)), ...beside };
  }

  /** A schema, and all that it is put together from. */
  async branchesOf(schema: unknown): Promise<JsonObject[]> {
    const branches = new Set([schema].filter(isObject));
    for (const { $ref, allOf, anyOf, oneOf } of branches) {
      const target = typeof $ref === "string" && (await this.#definition($ref.slice(DEFS.length))).schema;
      for (const branch of [target, allOf, anyOf, oneOf].flat().filter(isObject)) branches.add(branch);
    }
    return [...branches];
  }

  /** A schema with the `$defs` that it needs, nearest first, and about how long it is as JSON. */
  async whole(schema: JsonObject): Promise<{ schema: JsonObject; size: number }> {
    const own = definitionOf(schema);
    const names = new Set(own.uses);
    const defined: [string, JsonObject][] = [];
    let size = 0;
    for (const name of names) {
      const definition = await this.#definition(name);
      const fits = size + definition.size <= MAX_DEFINED;
      defined.push([name, fits ? definition.schema : { description: LEFT_OUT }]);
      size += fits ? definition.size : LEFT_OUT.length;
      if (fits) for (const used of definition.uses) names.add(used);
    }
    return {
      schema: names.size > 0 ? { ...schema, $defs: Object.fromEntries(defined) } : schema,
      size: size + own.size,
    };
  }

  /** A property that is `readOnly` comes only in replies, and is required only there. */
  async #forRequests({ value, file }: Located<JsonObject>): Promise<JsonObject> {
    const { properties, required } = value;
    if (!isObject(properties)) return value;
    const readOnly = new Set<unknown>();
    for (const [name, property] of Object.entries(properties)) {
      const { value: whole } = await this.#references.follow({ value: property, file });
      if (whole.readOnly === true) readOnly.add(name);
    }
    if (readOnly.size === 0) return value;
    const rest = Array.isArray(required) && { required: required.filter((name) => !readOnly.has(name)) };
    return { ...value, properties: pick(properties, (name) => !readOnly.has(name)), ...rest };
  }

  async #nameOf(ref: string, from: URL): Promise<string> {
    const { url, ...source } = await this.#references.target(ref, from);
    const known = this.#names.get(url);
    if (known) return known;
    await this.#references.follow({ value: { $ref: ref }, file: from });
    const plain = (
      url
        .replace(/(\.\w+)?#$/, "")
        .split("/")
        .at(-1) ?? ""
    )
      .replace(/[^\w.-]/g, "_")
      .slice(-100);
    const name = plain && !this.#sources.has(plain) ? plain : `${plain}_${shortHash(url)}`;
    this.#names.set(url, name);
    this.#sources.set(name, source);
    return name;
  }

  #definition(name: string): Promise<Definition> {
    const define = async () =>
      definitionOf(upgradedSchema(await this.copy(this.#sources.get(name) as Located), this.#dialect));
    const definition = this.#definitions.get(name) ?? define();
    this.#definitions.set(name, definition);
    return definition;
  }

  /** The upgrade knows only doubles, so a number that none holds passes it as a string. */
  #data(value: unknown, depth: number): unknown {
    this.#count(depth);
    if (value instanceof ExactNumber) return value.isRounded ? marked(value) : value.valueOf();
    if (Array.isArray(value)) return value.map((item) => this.#data(item, depth + 1));
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.#data(item, depth + 1)]));
  }

  #count(depth: number): void {
    if (depth > MAX.depth) throw new Error(`a schema nests deeper than ${MAX.depth} levels without a $ref`);
    if (++this.#values > MAX.values) throw new Error(`the document's schemas have over ${MAX.values} values`);
  }
}

/** JSON Schema has no `discriminator`, and without its words a model can't know what value the property takes. */
function withKinds(description: unknown, { propertyName, mapping }: JsonObject): string {
  const kinds = Object.entries(isObject(mapping) ? mapping : {})
    .slice(0, MAX_KINDS)
    .map(([value, ref]) => `${JSON.stringify(value)} for ${String(ref).split("/").at(-1)}`);
  const hint = `Set ${propertyName} to its kind: ${kinds.join(", ") || "by default, the name of its definition"}.`;
  return typeof description === "string" ? `${description}\n${hint}` : hint;
}

function definitionOf(schema: JsonObject): Definition {
  const text = toJson(schema);
  const uses = [...text.matchAll(/[{,]"\$ref":"#\/\$defs\/([\w.-]+)"/g)].flatMap(([, name]) => name ?? []);
  return { schema, size: text.length, uses };
}

/** One at a time, so that the names of definitions don't depend on which file arrives first. */
export async function inOrder<From, To>(items: readonly From[], convert: (item: From) => Promise<To>): Promise<To[]> {
  const results: To[] = [];
  for (const item of items) results.push(await convert(item));
  return results;
}
