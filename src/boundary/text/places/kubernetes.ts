/** The values of a Kubernetes Secret in YAML or JSON text, whether its `kind` comes before its data or after. */
import type { TextSpan } from "../finder.ts";
import { breakAt, entryOf, indentAt, type Line, lineAfter, type Range } from "../lines.ts";
import { isQuote, type Reader } from "../reader.ts";
import { certaintyOf } from "../values/certainty.ts";
import { isScrambled } from "../values/generated.ts";
import { CIPHERTEXT, TEMPLATE } from "../values/lookalikes.ts";
import { closingQuote, jsonEnd, quoteAt } from "../values/quoted.ts";
import { MARKER } from "../values/values.ts";
import { endingAt, isPlaceholder } from "./names.ts";
import type { Sign } from "./place.ts";
import { nameStart } from "./places.ts";

export const SECRET_TYPE = /^(?:Opaque$|kubernetes\.io\/|helm\.sh\/release)/;

/** Reading stops at a field that begins further than this from the first. */
const LONGEST_MANIFEST = 16_384;
const DEEPEST_INDENT = 24;
const FIELDS = new Set(["apiVersion", "kind", "type", "immutable", "metadata", "data", "stringData"]);
const ENCODED = /^(?:[\w+/=\s-]|\\+[nr]|\[stripped:[\w:-]+\]|\[held:\d+\])*$/;

const KIND = /[\\"' ]{0,20}/y;
const FIRST_LINE = /[^\r\n\\]{0,1024}/y;
const TO_NEXT_KEY = /[^"'{}[\]]{0,256}/y;
const BLOCK_INDICATOR = /^(?:[|>][\d+-]{0,2})?$/;
const FLOW_VALUE = /: +\\*["']?([^\s,"'}\\]+)/g;
/** A comment, or an action of a Helm template. */
const IGNORED_LINE = /^(?:#|\{\{|$)/;

/** A field of a manifest, with its value if that is a scalar, or the values in it if it holds data. */
interface ManifestField {
  key: string;
  values: Range[];
}

export const MANIFEST_KEYS = ["kind", "data"];
const [KIND_ENDING, DATA_ENDING] = MANIFEST_KEYS.map((word) => endingAt(word, word.length));

/** The secrets of the manifest whose `kind`, `data` or `stringData` comes before a colon, if it has any. */
export function kubernetesSecrets(reader: Reader, sign: Sign): TextSpan[] | undefined {
  if (sign.ending !== KIND_ENDING && sign.ending !== DATA_ENDING) return undefined;
  const secrets = secretsFrom(reader, { start: nameStart(reader.text, sign.end), end: sign.end }, sign.separator);
  return secrets.length > 0 ? secrets : undefined;
}

function secretsFrom(reader: Reader, key: Range, colon: number): TextSpan[] {
  const { text } = reader;
  const word = text.slice(key.start, key.end);
  if (word !== "kind" && !holdsData(word)) return [];
  const value = reader.skipSpaces(colon + 1);
  const mayBeSecret =
    word === "kind"
      ? reader.has(reader.skip(value, KIND), "Secret")
      : reader.at(value) === "{" || breakAt(reader, value);
  if (!mayBeSecret) return [];

  const isJson = isQuote(text.charAt(colon - 1));
  const seen = new Set<string>();
  const values: Range[] = [];
  let isSecret = false;
  for (const field of isJson ? jsonFields(reader, key) : yamlFields(reader, key.start)) {
    if (seen.has(field.key)) break;
    seen.add(field.key);
    const first = text.slice(field.values[0]?.start ?? 0, field.values[0]?.end ?? 0);
    if (field.key === "kind" && first !== "Secret") return [];
    if (holdsData(field.key)) values.push(...field.values);
    isSecret ||=
      field.key === "kind" || field.key === "stringData" || (field.key === "type" && SECRET_TYPE.test(first));
  }
  if (!isSecret) return [];
  return values.flatMap(({ start, end }) => {
    const secret = text.slice(start, end);
    const isStandIn = isPlaceholder(secret) || [MARKER, TEMPLATE, CIPHERTEXT].some((kind) => kind.test(secret));
    if (isStandIn && !isScrambled(secret)) return [];
    return { start, end, rule: "kubernetes-secret", certainty: certaintyOf(secret) };
  });
}

function holdsData(key: string): boolean {
  return key === "data" || key === "stringData";
}

/** The fields of a YAML mapping from the one at `start` on, for as long as they may be those of a Secret. */
function* yamlFields(reader: Reader, start: number): Generator<ManifestField> {
  const indent = indentAt(reader.text, start);
  if (indent < 0 || indent > DEEPEST_INDENT) return;
  const after = ({ end }: Line) => (end < start + LONGEST_MANIFEST ? lineAfter(reader, end) : undefined);
  let line: Line | undefined = { start, end: reader.skip(start, FIRST_LINE), indent, isItem: false };
  while (line?.indent === indent && !line.isItem) {
    const entry = entryOf(reader.text, line);
    if (!entry || !FIELDS.has(entry.key)) return;
    const below: Line[] = [];
    for (line = after(line); line; line = after(line)) {
      if (line.indent > indent) below.push(line);
      else if (!IGNORED_LINE.test(reader.text.slice(line.start, line.end))) break;
    }
    yield { key: entry.key, values: holdsData(entry.key) ? yamlData(reader.text, entry.value, below) : [entry.value] };
  }
}

function yamlData(text: string, inline: Range, lines: readonly Line[]): Range[] {
  const values = [...text.slice(inline.start, inline.end).matchAll(FLOW_VALUE)].map((found) => {
    const end = inline.start + found.index + found[0].length;
    return { start: end - (found[1]?.length ?? 0), end };
  });
  let open: { indent: number; value: Range } | undefined;
  for (const line of lines) {
    if (line.start === line.end) continue;
    if (open && line.indent > open.indent) {
      if (BLOCK_INDICATOR.test(text.slice(open.value.start, open.value.end))) open.value.start = line.start;
      open.value.end = line.end;
      continue;
    }
    const value = entryOf(text, line)?.value;
    open = value && { indent: line.indent, value };
    if (value) values.push(value);
  }
  return values.filter(({ start, end }) => !BLOCK_INDICATOR.test(text.slice(start, end)));
}

/** The fields of a JSON object from the one at `first` on, for as long as they may be those of a Secret. */
function* jsonFields(reader: Reader, first: Range): Generator<ManifestField> {
  const quote = quoteAt(reader, first.end);
  const limit = first.start + LONGEST_MANIFEST;
  let member = quote ? memberAt(reader, first.start - 1, quote) : undefined;
  while (member && FIELDS.has(member.key)) {
    const { key, value } = member;
    const values: Range[] = [];
    let end = value + 1;
    if (holdsData(key) && reader.at(value) === "{") {
      for (let entry = memberAt(reader, end, quote); entry && end < limit; entry = memberAt(reader, end, quote)) {
        const string = stringAt(reader, entry.value, quote);
        if (!string || (key === "data" && !ENCODED.test(reader.text.slice(string.start, string.end)))) return;
        values.push(string);
        end = string.end + quote.length;
      }
      end = reader.skip(end, TO_NEXT_KEY) + 1;
    } else {
      const string = stringAt(reader, value, quote);
      if (string) values.push(string);
      end = jsonEnd(reader, value, quote);
    }
    yield { key, values };
    member = end < limit ? memberAt(reader, end, quote) : undefined;
  }
}

/** The next key of an object and where its value begins, past commas, line breaks and the numbers of lines. */
function memberAt(reader: Reader, index: number, quote: string): { key: string; value: number } | undefined {
  const key = stringAt(reader, reader.skip(index, TO_NEXT_KEY) + 1 - quote.length, quote);
  if (!key || reader.at(key.end + quote.length) !== ":") return undefined;
  return { key: reader.text.slice(key.start, key.end), value: reader.skipSpaces(key.end + quote.length + 1) };
}

function stringAt(reader: Reader, index: number, quote: string): Range | undefined {
  const end = reader.has(index, quote) ? closingQuote(reader, index + quote.length, quote) : -1;
  return end < 0 ? undefined : { start: index + quote.length, end };
}
