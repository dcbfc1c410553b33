import type { Profile } from "../../../cards/profile.ts";
import { canonicalJson } from "../../../protocol/canonical.ts";
import { isObject, pointerTo, valueAt } from "../../../protocol/json.ts";
import { toJson } from "../../../protocol/json-text/number.ts";

const SUMMARY = { fields: 10, characters: 200, lead: 40 };

export interface Difference {
  /** A JSON Pointer into the skill or the card. */
  path: string;
  before?: unknown;
  after?: unknown;
}

export interface DriftChange {
  kind: "added" | "removed" | "changed";
  /** The agent's own name for the skill. Without it, the rest of the card changed. */
  skill?: string;
  fields: Difference[];
}

export function changesBetween(before: Profile, after: Profile): DriftChange[] {
  const old = new Map(before.skills.map((skill) => [skill.id, skill]));
  const now = new Map(after.skills.map((skill) => [skill.id, skill]));
  const skills = [...new Set([...now.keys(), ...old.keys()])].map(
    (skill): DriftChange => ({
      kind: !old.has(skill) ? "added" : now.has(skill) ? "changed" : "removed",
      skill,
      fields: differences(old.get(skill), now.get(skill), ""),
    }),
  );
  const card: DriftChange = { kind: "changed", fields: differences(cardOf(before), cardOf(after), "") };
  return [card, ...skills].filter(({ fields }) => fields.length > 0);
}

/** Cuts a change to a bounded size, for the history. Of a long value, it keeps the place where the two part. */
export function summarize(change: DriftChange): DriftChange {
  const fields = change.fields.slice(0, SUMMARY.fields).map(({ path, before, after }) => {
    const [old = "", now = ""] = [before, after].map(textOf);
    if (Math.max(old.length, now.length) <= SUMMARY.characters) return { path: clip(path), before, after };
    let same = 0;
    while (same < old.length && old[same] === now[same]) same++;
    const from = Math.max(0, same - SUMMARY.lead);
    const around = (text: string) => clip(from > 0 ? `…${text.slice(from)}` : text);
    return { path: clip(path), before: before && around(old), after: after && around(now) };
  });
  return { ...change, skill: change.skill && clip(change.skill), fields };
}

function cardOf({ skills: _skills, warnings: _warnings, ...card }: Profile) {
  return card;
}

function differences(before: unknown, after: unknown, path: string): Difference[] {
  if (isObject(before) && isObject(after)) {
    const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
    return [...keys].flatMap((key) => differences(valueAt(before, [key]), valueAt(after, [key]), pointerTo(path, key)));
  }
  const isSame = before === after || (!!before && !!after && canonicalJson(before) === canonicalJson(after));
  return isSame ? [] : [{ path, before, after }];
}

function textOf(value: unknown): string | undefined {
  return typeof value === "string" ? value : toJson(value);
}

export function clip(text: string): string {
  return text.length > SUMMARY.characters ? `${text.slice(0, SUMMARY.characters)}…` : text;
}
