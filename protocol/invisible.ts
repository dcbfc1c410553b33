/** Characters that hide, reorder or pass for the text around them. A model reads them, and a person doesn't. */
const INVISIBLE = /[^\P{Cc}\n\t]|[^\P{Z} ]|[\p{Cf}\p{Default_Ignorable_Code_Point}]/gu;

/** A text with each of them spelled out, as `\u{200b}`. */
export function spelledOut(text: string): string {
  return text.replace(INVISIBLE, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
