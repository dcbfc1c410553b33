import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
// On documents of several megabytes it takes a third of the time of `yaml`, which reads the configuration.
import { CORE_SCHEMA, defineScalarTag, intCoreTag, load, mergeTag, YAMLException } from "js-yaml";
import { hasCode } from "../../../protocol/errors.ts";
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
  try {
    // As in JSON, the later of two equal keys counts.
    return /^\s*\{\s*"/.test(text)
      ? await parseJsonInTurns(text, limits)
      : load(text, { schema, json: true, maxDepth: limits.jsonDepth });
  } catch (error) {
    if (hasCode(error, "PARSE_ERROR")) {
      throw new Error("it is not valid JSON. Look for a comment, a trailing comma or a missing end");
    }
    if (!(error instanceof YAMLException)) throw error;
    // Its message would quote the file.
    const place = error.mark ? ` at line ${error.mark.line + 1}` : "";
    throw new Error(`it is not valid YAML${place}: ${error.reason}`);
  }
}
