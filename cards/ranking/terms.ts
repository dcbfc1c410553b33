/** The terms by which tools are found: each word, its stem, and its runs of three characters. */
import { type Bag, hash } from "./features.ts";
import { SYNONYMS } from "./synonyms.ts";
import { isStopWord, isUnspacedCharacter, splitCamelCase, wordsOf } from "./words.ts";

/** What a match of each kind counts for. A word's runs share `runs` by the root of their number. */
const WEIGHT = {
  stem: 1,
  synonym: 0.9,
  form: 0.15,
  pair: 0.15,
  runs: 0.65,
  character: 0.3,
  filler: 0.4,
  stopWord: 0.15,
};
/** People say first what they want, and then the details. A word counts for half after this many others. */
const HALF_WEIGHT_AFTER = 60;
const SEED = { stem: 1, run: 2, form: 3 };
/** A longer word is an id or a blob. */
const MAX_RUNS = 40;

/** English words that frame a request, whatever it is for. They count for less, but a tool may be named by them. */
const FILLERS = new Set(
  wordsOf(`able after again already another any anything around assist because before being between both during each
    either else even ever every few find further good hello here hey hi him however include including interested kindly
    know let look looking make many might more most much must myself no nor not now off once only other out over own
    particular possible provide really regarding same shall show since something specific specifically still such thank
    thanks through too try trying under until upon use using very via well whether while whom whose within without
    wondering yet`),
);

export type TermKind = "stem" | "synonym" | "form" | "pair" | "runs" | "stopWord";
type Visit = (term: number, kind: TermKind, weight: number) => void;

/** The words of a name or a text. `listCoreV1Pod` has four. */
export function wordsIn(text: string): string[] {
  return wordsOf(splitCamelCase(text));
}

/** Visits each term of some words, with what it counts for in a query. */
export function eachTerm(words: readonly string[], visit: Visit): void {
  let previous = 0;
  let count = 0;
  for (const word of words) {
    if (isStopWord(word)) {
      visit(hash(word, SEED.stem), "stopWord", WEIGHT.stopWord);
      continue;
    }
    const stem = stemOf(word);
    const own = hash(stem, SEED.stem);
    const isUnspaced = isUnspacedCharacter(word);
    const share = (FILLERS.has(word) ? WEIGHT.filler : 1) / (1 + count++ / HALF_WEIGHT_AFTER);
    visit(own, "stem", share * (isUnspaced ? WEIGHT.character : WEIGHT.stem));
    if (previous) visit(hash(stem, previous), "pair", share * (isUnspaced ? WEIGHT.stem : WEIGHT.pair));
    previous = own;
    if (isUnspaced) continue;
    visit(hash(word, SEED.form), "form", share * WEIGHT.form);
    const padded = ` ${word} `;
    const runs = Math.min(word.length, MAX_RUNS);
    const each = (share * WEIGHT.runs) / Math.sqrt(runs);
    for (let at = 0; at < runs; at++) visit(hash(padded, SEED.run, at, at + 3), "runs", each);
  }
}

/** The weight of each term in a query. One that is repeated counts for a little more. Synonyms are added. */
export function termsOfQuery(words: readonly string[], isWanted: (kind: TermKind) => boolean = () => true): Bag {
  const bag: Bag = new Map();
  eachTerm(words, (term, kind, weight) => {
    if (isWanted(kind)) bag.set(term, Math.hypot(bag.get(term) ?? 0, weight));
  });
  if (!isWanted("synonym")) return bag;
  for (const [term, weight] of [...bag]) {
    for (const other of synonymsOf(term)) bag.set(other, Math.max(bag.get(other) ?? 0, weight * WEIGHT.synonym));
  }
  return bag;
}

let synonyms: Map<number, number[]> | undefined;

function synonymsOf(stem: number): number[] {
  synonyms ??= new Map(
    SYNONYMS.flatMap((words) => {
      const stems = words.map((word) => hash(stemOf(word), SEED.stem));
      return stems.map((own) => [own, stems] as const);
    }),
  );
  return synonyms.get(stem) ?? [];
}

/** Takes off English inflections, and then one derivation: "translations" and "translated" are both "transl". */
function stemOf(word: string): string {
  return word
    .replace(/(?<=[a-z]{2})ie[sd]$/, "y")
    .replace(/(?<=[a-z]{2}[^su])s$/, "")
    .replace(/(?<=[a-z]{3})(?:ing|ed|e)$/, "")
    .replace(/(?<=[a-z]{2})([bdgmnprt])\1$/, "$1")
    .replace(/(?<=[a-z]{4})(?:ization|ation|ator|ment|ness|ical|ion|ity|ful|ial|al|ly|er|or|iv|iz|at|ic|y)$/, "");
}
