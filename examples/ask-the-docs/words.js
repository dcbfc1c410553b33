const COMMON = new Set(
  "a an and are at be by can do does for how i in is it my of on or the to what when which".split(" "),
);

/** The words of a text that say something, in the singular. */
export function wordsOf(text) {
  const words = text.toLowerCase().match(/[a-z\d]+/g) ?? [];
  return words.filter((word) => !COMMON.has(word)).map((word) => word.replace(/(?<=..[^s])s$/, ""));
}
