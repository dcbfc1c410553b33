import { randomBytes } from "node:crypto";

const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

export function randomText(length, alphabet = ALPHABET) {
  return [...randomBytes(length)].map((byte) => alphabet[byte % alphabet.length]).join("");
}

/** A secret with no shape that a scanner could know. */
export const fakeKey = () => `k${randomText(23)}`;

export const fakeGitHubToken = () => ["ghp", randomText(36)].join("_");

/** Random bytes in a private key's armor. */
export function fakePrivateKey() {
  const armor = (edge) => `-----${edge} ${["PRIVATE", "KEY"].join(" ")}-----`;
  return [
    armor("BEGIN"),
    ...randomBytes(310)
      .toString("base64")
      .match(/.{1,64}/g),
    armor("END"),
  ].join("\n");
}

/** The markers in a text that can come back. */
export const markersIn = (text) => text.match(/\[stripped:[\w-]+:[a-z2-7]{16}\]/g) ?? [];

/** A text with `REF` in place of each marker's own. */
export const withRefs = (text) => text.replace(/(?<=\[stripped:[\w-]+:)[a-z2-7]{16}(?=\])/g, "REF");
