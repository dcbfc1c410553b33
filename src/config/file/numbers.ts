/** What a number in the file becomes: text, a value that is passed on with its digits, or a setting of ours. */
import { isObject } from "../../../protocol/json.ts";
import { type ExactNumber, numberFrom } from "../../../protocol/json-text/number.ts";
import type { Path } from "../kinds/kind.ts";

/** Settings that are text, in which `007` or `1.10` must stay as it was typed. */
const TEXT =
  /\.(args|command|key|bearer|clientId|clientSecret|password|match|forbid|tags|examples|(env|environment|headers)\.[^.]+)$/;
const STEP_ARGUMENT = /\.(pipeline|fork|join)\.arguments\.[^.]+$/;
/** The second step of a path is a name, which may be any of these words. */
const FREE_FORM = /^(?!mcp\.)[^.]+\.[^.]+\.(output|perSkill\.[^.]+\.fixed|([^.]+\.)*(params|inputSchema|schema))\./;

/** A number as it stands in the file. An alias may bring it to several places, so its path is known only later. */
export class WrittenNumber {
  readonly value: number;
  readonly source: string;

  constructor(value: number, source: string) {
    this.value = value;
    this.source = source;
  }

  /** YAML has more spellings than JSON, such as `+1`, `.5`, `007` and `0x1F`. */
  get exact(): number | ExactNumber {
    if (/^0[xo]/.test(this.source)) return numberFrom(String(BigInt(this.source))) ?? this.value;
    const digits = this.source.replace(/^(?:\+|(-))?0*(?=\d)/, "$1").replace(/^(?:\+|(-))?\./, "$10.");
    return numberFrom(digits.replace(/\.(?!\d)/, "")) ?? this.value;
  }
}

/** Whether a path leads into JSON that is passed on as it is written: a schema, a fixed argument, or a model's `params`. */
export function isFreeForm(path: Path): boolean {
  return FREE_FORM.test(dotted(path));
}

export function settleNumbers(value: unknown, path: Path = []): unknown {
  if (value instanceof WrittenNumber) {
    if (isFreeForm(path)) return value.exact;
    if (STEP_ARGUMENT.test(dotted(path))) return String(value.exact);
    return TEXT.test(dotted(path)) ? value.source : value.value;
  }
  if (Array.isArray(value)) return value.map((item) => settleNumbers(item, path));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, settleNumbers(item, [...path, key])]));
}

function dotted(path: Path): string {
  return path.flatMap((step) => (typeof step === "string" ? step.replaceAll(".", "_") || "_" : [])).join(".");
}
