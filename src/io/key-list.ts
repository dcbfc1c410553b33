/** The keys in one variable, separated by commas or white space. */
export function keyList(text: string): [string, ...string[]] {
  const [first = "", ...others] = text.split(/[\s,]+/).filter(Boolean);
  return [first, ...others];
}
