import { randomBytes } from "node:crypto";

const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

export function randomText(length, alphabet = ALPHABET) {
  return [...randomBytes(length)].map((byte) => alphabet[byte % alphabet.length]).join("");
}

/** A secret with no shape that a scanner could know. */
export const fakeKey = () => `k${randomText(23)}`;

export const fakeGitHubToken = () => ["ghp", randomText(36)].join("_");
