import { inject } from "vitest";
import { generateKeys } from "../../../src/keys/keyring.ts";
import { newDatabase } from "./postgres.js";

/** The URL of a new, empty database on the project's server. */
export function emptyDatabase() {
  return newDatabase(inject("postgres"));
}

/** What the nodes of one new gateway share: `store` for their settings, and `env` with their keys. */
export async function sharedStore() {
  return { store: await emptyDatabase(), env: await generateKeys() };
}
