/** The keys in one variable, which commas part. */
export function keyList(text: string): [string, ...string[]] {
  const [first = "", ...others] = text.split(/[\s,]+/).filter(Boolean);
  return [first, ...others];
}
