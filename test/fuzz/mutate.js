/** Changes JSON values and text in small steps, so that most of a valid sample stays valid. */

const KEYS = ["__proto__", "constructor", "prototype", "toString", "valueOf", "length", "0", ""];
const TOKENS = [
  ..." \t\n\r\"'\\/{}[]:,.=-_#&*!|>?%@+0aA\0\u00a0\ufeff\ud800é🌍",
  "\r\n",
  "${",
  "null",
  "1e999",
  ...KEYS,
];
const LEAVES = [null, true, false, 0, -1, 1.5, 2 ** 31, 2 ** 53, 1e308, "", [], {}, [null], { toString: 0 }, ...KEYS];

export const isTree = (value) => typeof value === "object" && value !== null;

/** A seeded source of choices (mulberry32). */
export function randomFrom(seed) {
  let state = seed;
  const below = (bound) => {
    state = (state + 0x6d2b79f5) | 0;
    let t = Math.imul(state ^ (state >>> 15), state | 1);
    t ^= t + Math.imul(t ^ (t >>> 7), t | 61);
    return Math.floor((((t ^ (t >>> 14)) >>> 0) / 2 ** 32) * bound);
  };
  return { below, pick: (list) => list[below(list.length)] };
}

/** A copy of an array or object, with other entries. Even `__proto__` stays an own key, as `JSON.parse` leaves it. */
export function withEntries(tree, entries) {
  return Array.isArray(tree) ? entries.map(([, value]) => value) : Object.fromEntries(entries);
}

/** Gives a function that changes one place of a value. It splices in pieces of the samples, and `words`. */
export function mutator({ samples, words = [] }, { below, pick }) {
  const nodes = samples.flatMap(nodesOf);
  const members = nodes.filter(isTree).flatMap(Object.entries);
  const texts = [...nodes.filter((node) => typeof node === "string"), ...words, ""];
  const key = () => (below(3) ? (pick(members)?.[0] ?? "") : pick([...KEYS, ...words]));
  const token = () => pick(words.length > 0 && below(2) ? words : TOKENS);
  const value = () => pick(pick([LEAVES, nodes, texts]));
  /** Now and then very many, to show work that grows faster than its input. */
  const many = (room) => (below(40) ? 2 + below(4) : Math.ceil(room / (1 + below(4))));

  function changeText(text, room) {
    const from = below(text.length + 1);
    const to = below(2) ? from : Math.min(text.length, from + 1 + below(12));
    const piece = pick([
      token,
      token,
      () => "",
      () => pick(texts).slice(below(200)).slice(0, below(80)),
      () => {
        const unit = text.slice(from, to) || token();
        return unit.repeat(many(room / (unit.length || 1)));
      },
    ])();
    return text.slice(0, from) + piece + (below(20) ? text.slice(to) : "");
  }

  function changeTree(tree, room) {
    const entries = Object.entries(tree);
    const at = below(entries.length);
    const [name, member] = entries[at] ?? [key(), value()];
    const suffixed = (n) => (_, leaf) => (typeof leaf === "string" ? leaf + n : leaf);
    const numbered = (_, n) => [name + n, JSON.parse(JSON.stringify(member), suffixed(n))];
    const edited = pick([
      () => entries.toSpliced(at, 1),
      () => entries.with(at, [key(), member]),
      () => [...entries, [key(), value()]],
      () => [...entries, [pick(KEYS), { polluted: true }]],
      () => [...entries, pick(members)],
      () => [...entries, ...Array.from({ length: many(room / (JSON.stringify(member).length + 8)) }, numbered)],
    ]);
    return withEntries(tree, entries.length > 0 ? edited() : [[name, member]]);
  }

  function change(node, room) {
    const entries = isTree(node) ? Object.entries(node) : [];
    if (entries.length > 0 && below(5)) {
      const at = below(entries.length);
      return withEntries(node, entries.with(at, [entries[at][0], change(entries[at][1], room)]));
    }
    if (typeof node === "string" && below(3)) return changeText(node, room);
    if (isTree(node) && below(5)) return changeTree(node, room);
    return below(6) ? value() : pick([[node], { [key()]: node }]);
  }

  return (input, room) => (typeof input === "string" ? changeText(input, room) : change(input, room));
}

function nodesOf(value) {
  return [value, ...(isTree(value) ? Object.values(value).flatMap(nodesOf) : [])];
}
