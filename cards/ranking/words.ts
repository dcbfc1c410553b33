/** Splits text into words, in any script. */

/** Scripts that put no space after a word or before its particles. Each character counts as a word. */
const UNSPACED =
  "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Hangul}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}";
const WORD = new RegExp(`[${UNSPACED}]|(?:(?![${UNSPACED}])[\\p{L}\\p{M}\\p{N}])+`, "gu");
const CHARACTER = new RegExp(`^[${UNSPACED}]`, "u");
const RUSSIAN_ENDING =
  /(?<=[а-я]{3})(?:и?[ая]ми|[ое]го|[ое]му|[ыи]ми|и?[ая][хм]|[ое][вйм]|[ыи][ейхм]|[ао]я|[ое]е|ую|и[еяюи]|ью|[аяыиуюеоьй])$/;

/** Returns the words in lower case, and Russian ones without their endings. */
export function wordsOf(text: string): string[] {
  const words = text.normalize("NFKC").toLowerCase().replaceAll("ё", "е").match(WORD) ?? [];
  return words.map((word) => (word < "а" ? word : word.replace(RUSSIAN_ENDING, "")));
}

/** Puts a space where a new word begins in `listV1Pods` or `PDFReader`, but not in `URLs`. */
export function splitCamelCase(text: string): string {
  return text.replace(/(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/gu, " ");
}

export function isUnspacedCharacter(word: string): boolean {
  return word > "я" && CHARACTER.test(word);
}

const STOP_WORDS = new Set(
  wordsOf(`a about all also am an and any are as ask at be been but by can could d did do does for from get give had has
    have he help her his how i if in into is it its just like ll m may me my need of on or our please re s she should so
    some t tell than that the their them then there these they this those to up us ve want was we were what when where
    which who why will with would you your
    а без бы в во вы где да для до если есть же за и из или к как какой ли меня мне мой моя мы на не но нужно о об от
    по пожалуйста при с со так то ты у хочу что это я
    的 了 和 与 是 在 我 你 他 她 们 请 吗 呢 吧 把 个 这 那 一 有 要 想 帮 什 么 怎 の は を に が と で`),
);

/** Whether a word says little about a text's subject. The list is fixed, since a few cards are too few to learn it. */
export function isStopWord(word: string): boolean {
  return STOP_WORDS.has(word);
}
