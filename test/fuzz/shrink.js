import { isTree, withEntries } from "./mutate.js";

const MAX_TRIES = 1500;

/** The smallest input, of those reached by cutting pieces out, for which `stillFails` holds. */
export async function shrink(input, stillFails) {
  let smallest = input;
  let candidates = smaller(smallest);
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const { value, done } = candidates.next();
    if (done) break;
    if (await stillFails(value)) [smallest, candidates] = [value, smaller(value)];
  }
  return smallest;
}

function* smaller(value) {
  if (typeof value === "string") yield* cuts(value);
  if (!isTree(value)) return;
  const entries = Object.entries(value);
  for (const rest of cuts(entries)) yield withEntries(value, rest);
  for (const [at, [key, member]] of entries.entries()) {
    for (const less of smaller(member)) yield withEntries(value, entries.with(at, [key, less]));
  }
}

function* cuts(list) {
  for (let width = list.length; width >= 1; width >>= 1) {
    for (let at = 0; at < list.length; at += width) yield list.slice(0, at).concat(list.slice(at + width));
  }
}
