/** The line that an index is in, counted from 1. */
export function lineNumberAt(text: string, index: number): number {
  return text.slice(0, index).split("\n").length;
}
