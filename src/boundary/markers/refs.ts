/** A marker's REF is a keyed digest, so nobody without the vault's key can forge one or test a guess against it. */
import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { utf8 } from "../../../protocol/encoding.ts";
import { REF_LENGTH } from "./markers.ts";

const ALPHABET = "abcdefghijklmnopqrstuvwxyz234567";
/** A REF ends in a MAC of its start, which tells ours from another gateway's even after its secret has expired. */
const CHECK_LENGTH = 4;

export function refOf(key: Uint8Array, subject: unknown): string {
  const id = digest(key, ["waybill/ref", subject], REF_LENGTH - CHECK_LENGTH);
  return id + checkOf(key, id);
}

export function isRefOf(key: Uint8Array, ref: string): boolean {
  return checkOf(key, ref.slice(0, -CHECK_LENGTH)) === ref.slice(-CHECK_LENGTH);
}

function checkOf(key: Uint8Array, id: string): string {
  return digest(key, ["waybill/ref-check", id], CHECK_LENGTH);
}

function digest(key: Uint8Array, subject: unknown, length: number): string {
  const bytes = hmac(sha256, key, utf8(JSON.stringify(subject))).subarray(0, length);
  return Array.from(bytes, (byte) => ALPHABET[byte % ALPHABET.length]).join("");
}
