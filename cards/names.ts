import { shortHash } from "../protocol/encoding.ts";

/** Model providers refuse longer tool names, and any character but letters, digits, `_` and `-`. */
const MAX_NAME = 64;

/** Separates an agent's name from its skill's. An agent's name never holds it. */
export const SEPARATOR = "__";

/**
 * Turns each id into a tool name with a prefix. A name that is too long, or that collides only because we
 * changed it, ends in a hash of its id. So names depend on neither order nor time.
 */
export function toolNames(prefix: string, ids: readonly string[]): string[] {
  const plain = ids.map((id) => prefix + id.replace(/[^\w-]/g, "_"));
  const uses = new Map<string, number>();
  for (const name of plain) uses.set(name, (uses.get(name) ?? 0) + 1);
  return plain.map((name, index) => {
    const id = ids[index] ?? "";
    const keeps = name.length <= MAX_NAME && (uses.get(name) === 1 || name === prefix + id);
    return keeps ? name : `${name.slice(0, MAX_NAME - 9)}_${shortHash(id)}`;
  });
}

/** Suggests the candidate closest to a mistyped `word`, as a sentence. Returns "" if none is close. */
export function didYouMean(word: string, candidates: Iterable<string>): string {
  const best = nearest(word, candidates);
  return best ? ` Did you mean ${best}?` : "";
}

/** The candidate of which a word may be a misspelling. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined;
  let least = Math.max(2, Math.floor(word.length / 3)) + 1;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - word.length) >= least || word.length > 2 * MAX_NAME) continue;
    const distance = editDistance(word.toLowerCase(), candidate.toLowerCase());
    if (distance < least) [best, least] = [candidate, distance];
  }
  return best;
}

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      next.push(Math.min((row[j] ?? 0) + (a[i] === b[j] ? 0 : 1), (row[j + 1] ?? 0) + 1, (next[j] ?? 0) + 1));
    }
    row = next;
  }
  return row[b.length] ?? 0;
}
