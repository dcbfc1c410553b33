import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
// On documents of several megabytes it takes a third of the time of `yaml`, which reads the configuration.
import { CORE_SCHEMA, defineScalarTag, intCoreTag, load, mergeTag } from "js-yaml";
import { numberFrom } from "../../../protocol/json-text/number.ts";
import type { JsonLimits } from "../../../protocol/json-text/outline.ts";
import { parseJsonInTurns } from "../../../protocol/json-text/parse.ts";

const exactInteger = defineScalarTag(intCoreTag.tagName, {
  ...intCoreTag,
  resolve: (source, ...rest) =>
    (/^-?\d{16,}$/.test(source) && numberFrom(source)) || intCoreTag.resolve(source, ...rest),
});

const schema = CORE_SCHEMA.withTags(mergeTag, exactInteger);

/** Reads JSON or YAML, in UTF-8 or in the UTF-16 that a byte order mark announces. */
export async function parseDocument(bytes: Uint8Array, limits: JsonLimits): Promise<unknown> {
  const text = legacyHookDecode(bytes);
  if (/^\s*</.test(text)) throw new Error("it is a web page. Give the JSON or YAML that the page shows");
  if (/^\s*\{\s*"/.test(text)) return parseJsonInTurns(text, limits);
  // As in JSON, the later of two equal keys counts.
  return load(text, { schema, json: true, maxDepth: limits.jsonDepth });
}
