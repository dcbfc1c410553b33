/** Two values, one over the other, with the words that differ marked. */
import { diffWordsWithSpace } from "diff";
import { useMemo } from "preact/hooks";
import { spelledOut } from "../../../../../protocol/invisible.ts";
import { toJson } from "../../../../../protocol/json-text/number.ts";

/** Past so many changed words, two texts are shown as wholly different. */
const MAX_EDITS = 1000;
/** How much of a long run that is the same stays in view at each of its ends. */
const CONTEXT = 120;

export function Difference({ before, after }: { before?: unknown; after?: unknown }) {
  // Beside a value of another type a string keeps its quotes, or "1" and 1 would look the same.
  const areTexts = [before, after].every((value) => value === undefined || typeof value === "string");
  const [old = "", now = ""] = [before, after].map((value) => {
    return value === undefined ? "" : spelledOut(areTexts ? String(value) : toJson(value, 2));
  });
  const runs = useMemo(
    () =>
      diffWordsWithSpace(old, now, { maxEditLength: MAX_EDITS }) ?? [
        { value: old, removed: true, added: false },
        { value: now, removed: false, added: true },
      ],
    [old, now],
  );
  if (before === undefined || after === undefined)
    return <p class={before === undefined ? "line after" : "line before"}>{old || now}</p>;
  const line = (Mark: "del" | "ins") =>
    runs.map(({ value, added, removed }, at) => {
      if (!added && !removed) return folded(value);
      return added === (Mark === "ins") && <Mark key={at}>{value}</Mark>;
    });
  return (
    <>
      <p class="line before">{line("del")}</p>
      <p class="line after">{line("ins")}</p>
    </>
  );
}

function folded(text: string): string {
  return text.length > 3 * CONTEXT ? `${text.slice(0, CONTEXT)} […] ${text.slice(-CONTEXT)}` : text;
}
