import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import type { Environment } from "../../src/config/read.ts";
import { generateKeys, type Keys } from "../../src/keys/keyring.ts";
import { IN_MEMORY } from "./sqlite.ts";

export function keyFileOf(database: string): string | undefined {
  return database === IN_MEMORY ? undefined : `${database}.keys`;
}

export function formatKeys(keys: Keys): string {
  return Object.entries(keys).reduce((text, [name, value]) => `${text}${name}=${value}\n`, "");
}

/** The keys from the environment; one that it lacks comes from a private file, which is made at first need. */
export async function findKeys(env: Environment, file: string | undefined): Promise<Keys> {
  const signing = env.WAYBILL_SIGNING_KEY;
  const vault = env.WAYBILL_VAULT_KEY;
  const kept = signing && vault ? undefined : file ? await readOrCreate(file) : await generateKeys();
  return {
    WAYBILL_SIGNING_KEY: String(signing || kept?.WAYBILL_SIGNING_KEY),
    WAYBILL_VAULT_KEY: String(vault || kept?.WAYBILL_VAULT_KEY),
  };
}

async function readOrCreate(file: string): Promise<Partial<Keys>> {
  if (!existsSync(file)) {
    writeFileSync(`${file}.new`, formatKeys(await generateKeys()), { mode: 0o600, flush: true });
    renameSync(`${file}.new`, file);
  }
  const lines = readFileSync(file, "utf8").matchAll(/(WAYBILL_\w+)=(\S+)/g);
  return Object.fromEntries([...lines].map(([, name, value]) => [name, value]));
}
