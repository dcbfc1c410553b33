/** How a request and its secrets are put to a person. */
import type { Part } from "../../../protocol/a2a/model.ts";
import { spelledOut } from "../../../protocol/invisible.ts";
import type { JsonObject } from "../../../protocol/json.ts";
import { writingDigits } from "../../../protocol/json-text/number.ts";

const PLAIN_SECRETS: Record<string, string> = {
  "credential-name": "password or key",
  "secret-key": "secret",
  "private-key": "private key",
  "url-password": "password in a URL",
};
const SPELLINGS = ["API", "AWS", "GitHub", "GitLab", "JWT", "npm", "OAuth", "OpenAI", "PyPI"];

/** A request as text in which nothing is hidden. With `most`, each longer text in it is cut, and says so. */
export function describeRequest(request: { parts: Part[]; context?: JsonObject }, most = Infinity): string {
  const { parts, context } = request;
  const cut = (text: string) =>
    text.length > most ? `${text.slice(0, most)}… (${text.length - most} more characters)` : text;
  const json = (value: unknown) =>
    writingDigits(() => JSON.stringify(value, (_, item: unknown) => (typeof item === "string" ? cut(item) : item), 2));
  const lines = parts.map(({ text, data, url, raw, filename = "a file" }) => {
    if (raw !== undefined) return `(${filename}, ${Math.floor((raw.replace(/=+$/, "").length * 3) / 4)} bytes)`;
    return data === undefined ? cut(text ?? url ?? "") : json(data);
  });
  return spelledOut([...lines, ...(context ? [`With the brief ${json(context)}`] : [])].join("\n"));
}

/** Such as "a GitHub token and a private key", from the names of the rules that found them. */
export function describeSecrets(rules: string[]): string {
  return new Intl.ListFormat("en").format([...new Set(rules)].map((rule) => withArticle(nounFor(rule))));
}

function nounFor(rule: string): string {
  const spell = (word: string, at: number) =>
    SPELLINGS.find((known) => known.toLowerCase() === word) ??
    (at === 0 ? word.replace(/^./, (c) => c.toUpperCase()) : word);
  return PLAIN_SECRETS[rule] ?? rule.split("-").map(spell).join(" ");
}

function withArticle(noun: string): string {
  return `${/^([aeio]|npm)/i.test(noun) ? "an" : "a"} ${noun}`;
}
