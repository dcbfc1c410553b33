import type { FixedArguments } from "./fixed.ts";
import { fixedNames, whyUnfixable } from "./fixed.ts";
import { didYouMean, nearest } from "./names.ts";
import type { Skill } from "./profile.ts";

/** The settings that filter and rename an agent's skills. All three use the agent's own names for them. */
export interface Selection {
  /** Names, in which `*` stands for any text. */
  include?: string[];
  exclude?: string[];
  rename?: Record<string, string>;
  /** A result may then be another agent's, so no tool promises an `outputSchema`. */
  handsOffTo?: string[];
  /** By the name after `rename`. */
  perSkill?: FixedArguments;
}

export interface Selected {
  /** `hidden` has the names of its fixed arguments. */
  skills: { id: string; skill: Skill; hidden?: string[] }[];
  warnings: string[];
}

export function select(all: readonly Skill[], { include, exclude = [], rename = {}, perSkill }: Selection): Selected {
  const own = all.map(({ id }) => id);
  const ids = new Set(own);
  const isFound = (pattern: string) => (isWild(pattern) ? own.some((id) => matches(pattern, id)) : ids.has(pattern));
  const unknown = {
    include: (include ?? []).filter((pattern) => !isFound(pattern)),
    exclude: idleAmong(exclude, new Set([...own, ...own.map(modelSafe)])),
    rename: Object.keys(rename).filter((name) => !isFound(name)),
  };
  const warnings = Object.entries(unknown).flatMap(([setting, patterns]) =>
    patterns.map((pattern) => `Its ${setting} names ${pattern}, which it doesn't have.${didYouMean(pattern, own)}`),
  );

  const [isIncluded, isExcluded] = [matcherOf(include ?? ["*"]), matcherOf(exclude)];
  // A name that one skill has exactly means that skill alone.
  const isExcludedAsSpelled = matcherOf(exclude.filter((pattern) => !ids.has(pattern)));
  const kept = all.filter(({ id }) => isIncluded(id) && !isExcluded(id) && !isExcludedAsSpelled(modelSafe(id)));
  const isRenamed = ({ id }: Skill) => Object.hasOwn(rename, id);
  // An agent's skill can't take over a name that the operator gave to another.
  const given = new Map(kept.filter(isRenamed).map((skill) => [rename[skill.id], skill]));
  const idOf = (skill: Skill) => (isRenamed(skill) && rename[skill.id]) || skill.id;
  const fixed = fixedNames(perSkill);
  const strays = [...fixed.keys()].filter((name) => !kept.some((skill) => idOf(skill) === name));
  // The skill that was meant would otherwise leave its arguments to the caller.
  const meant = new Map(strays.map((name) => [skillMeantBy(name, all, idOf), name]));
  const skills = kept.flatMap((skill) => {
    const id = idOf(skill);
    const hidden = fixed.get(id);
    const stray = hidden ? undefined : meant.get(skill);
    const fault =
      ((given.get(id) ?? skill) !== skill &&
        `${skill.id} is withheld: rename gives the name ${id} to another skill.`) ||
      (stray && `${id} is withheld: perSkill fixes arguments of ${stray}. If that means this skill, write ${id}.`) ||
      (hidden && whyUnfixable(id, skill, hidden));
    if (!fault) return { id, skill, hidden };
    warnings.push(fault);
    return [];
  });
  warnings.push(...strays.map((name) => `Its perSkill fixes arguments of ${name}, which it doesn't offer.`));
  return { skills, warnings };
}

/** The skill that has a name as its own, or whose name is nearest to it. */
function skillMeantBy(name: string, all: readonly Skill[], idOf: (skill: Skill) => string): Skill | undefined {
  const byName = new Map(all.flatMap((skill) => [skill.id, idOf(skill)].map((known) => [known, skill] as const)));
  return byName.get(nearest(name, byName.keys()) ?? "");
}

/** A name as clients show it to a model, and so as people write it in their rules: `repo_delete` for `repo.delete`. */
export function modelSafe(name: string): string {
  return name.replace(/[^\w-]/g, "_");
}

/**
 * The patterns that fit none of the names. `*_x_*` and its tail `x_*` count as one, since a client's rule for
 * `server_tool` becomes both.
 */
function idleAmong(patterns: string[], names: Set<string>): string[] {
  const fits = (pattern: string) =>
    isWild(pattern) ? [...names].some((id) => matches(pattern, id)) : names.has(pattern);
  const used = new Set(patterns.filter(fits));
  const rules = patterns
    .filter((pattern) => pattern.startsWith("*"))
    .map((whole) => patterns.filter((tail) => whole.endsWith(tail)));
  for (const rule of rules.filter((rule) => rule.some((pattern) => used.has(pattern)))) {
    for (const pattern of rule) used.add(pattern);
  }
  return patterns.filter((pattern) => !used.has(pattern));
}

/** Plain names are looked up, since a list may name thousands. */
function matcherOf(patterns: string[]): (id: string) => boolean {
  const [names, wild] = [new Set(patterns), patterns.filter(isWild)];
  return (id) => names.has(id) || wild.some((pattern) => matches(pattern, id));
}

function isWild(pattern: string): boolean {
  return pattern.includes("*");
}

/** Whether a name fits a pattern, in which `*` stands for any text. */
export function matches(pattern: string, id: string): boolean {
  const [first = "", ...rest] = pattern.split("*");
  const last = rest.pop();
  if (last === undefined) return id === pattern;
  let position = id.startsWith(first) ? first.length : -1;
  for (const piece of rest) {
    const found = position < 0 ? -1 : id.indexOf(piece, position);
    position = found < 0 ? -1 : found + piece.length;
  }
  return position >= 0 && id.length - last.length >= position && id.endsWith(last);
}

/** Whether one grant covers all that another does. Each is `*`, `agent` or `agent/skill`, and a skill may have `*`. */
export function coversGrant(wide: string, narrow: string): boolean {
  if (wide === "*" || narrow === "*") return wide === "*";
  const [[agent, pattern = "*"], [other, skill = "*"]] = [wide.split(/\/(.*)/s), narrow.split(/\/(.*)/s)];
  return agent === other && matches(pattern, skill);
}
