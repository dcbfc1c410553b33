/** The type and subtype alone, in lower case. */
export function essenceOf(mediaType: string): string {
  return mediaType.replace(/;.*/s, "").trim().toLowerCase();
}

export function isJsonType(mediaType: string): boolean {
  return /^(application|text)\/([^/]*\+)?json$/.test(essenceOf(mediaType));
}

export function isTextType(mediaType: string): boolean {
  const textual =
    /^text\/|^application\/(.*\+|x-)?(xml|yaml|toml|javascript|graphql|sql|jwt|ndjson|jsonl|json-seq|www-form-urlencoded)$/;
  return isJsonType(mediaType) || textual.test(essenceOf(mediaType));
}

/** Whether it names one type rather than a range, and can stand in a header. */
export function isConcrete(mediaType: string): boolean {
  return /^[\w.+-]+\/[\w.+-]+ *(;[\x20-\x7e]*)?$/.test(mediaType);
}
