import { existsSync } from "node:fs";
import { Command, Option } from "commander";
import { WaybillError } from "../../../protocol/errors.ts";
import { HANDLE_ALGORITHMS } from "../../../protocol/handle/claims.ts";
import { isPostgres } from "../../../src/config/schema.ts";
import { keyList } from "../../../src/keys/key-list.ts";
import { generateKeys, JWKS_CACHE_MS } from "../../../src/keys/keyring.ts";
import { rotateSigningKey, rotateVaultKey } from "../../../src/keys/rotation.ts";
import type { SigningAlgorithm } from "../../../src/keys/signing-key.ts";
import { adoptKeys } from "../key-check.ts";
import { environmentKeys, formatKeys, keyFileOf, readKeyFile, updateKeyFile } from "../key-file.ts";
import { openDriver, placeOf } from "../records.ts";
import { findStore, type StoreFlags, withStoreFlags } from "./local-store.ts";

const PRESENT = "<its present value>";
const WAIT = `${JWKS_CACHE_MS / 1000} seconds`;

interface RotateFlags extends StoreFlags {
  alg?: SigningAlgorithm;
  vault?: boolean;
  print?: boolean;
}

const algOption = () => new Option("--alg <name>", "what the signing key is for").choices(HANDLE_ALGORITHMS);

export const keys = new Command("keys").description("make and rotate the signing key and the vault key");

keys
  .command("new")
  .description("print two new keys as NAME=value lines")
  .addOption(algOption().default("EdDSA"))
  .action(async ({ alg }: { alg: SigningAlgorithm }) => {
    process.stdout.write(formatKeys(await generateKeys(alg)));
  });

withStoreFlags(keys.command("rotate"))
  .description("move to a new signing key, without downtime")
  .addOption(algOption())
  .addOption(new Option("--vault", "rotate the vault key instead").conflicts("alg"))
  .option("--print", "print the steps for keys that are kept elsewhere, such as on Workers")
  .action(async (flags: RotateFlags) => {
    const present = process.env[flags.vault ? "WAYBILL_VAULT_KEY" : "WAYBILL_SIGNING_KEY"] || undefined;
    console.log(await (present || flags.print ? stepsFor(present, flags) : rotateFile(flags)));
  });

withStoreFlags(keys.command("adopt"))
  .description("make a PostgreSQL store take the keys in the environment, in place of lost or leaked ones")
  .action(async (flags: StoreFlags) => {
    const { config, directory } = findStore(flags);
    if (!isPostgres(config.store)) {
      throw new WaybillError("INVALID_CONFIG", "Only a PostgreSQL store checks its keys. This one takes any.");
    }
    const given = environmentKeys(process.env);
    const driver = await openDriver(config, directory);
    await adoptKeys(driver, given).finally(() => driver.close());
    console.log("The store now takes these keys. Logins and tokens that another vault key locked can't be read.");
  });

async function rotateFile(flags: RotateFlags): Promise<string> {
  const { config, directory } = findStore(flags);
  if (isPostgres(config.store)) return stepsFor(undefined, flags);
  const file = keyFileOf(placeOf(config, directory));
  if (!file || !existsSync(file)) {
    const mend = "Name the gateway's with --config or --store; for keys in the environment, use --print.";
    throw new WaybillError("INVALID_CONFIG", `There is no key file${file ? ` at ${file}` : ""}. ${mend}`);
  }
  const before = readKeyFile(file);
  if (flags.vault) {
    updateKeyFile(file, before, { WAYBILL_VAULT_KEY: rotateVaultKey(before.WAYBILL_VAULT_KEY ?? "") });
    return `Rotated the vault key in ${file}.\nA running gateway locks with it within seconds. The old keys still unlock.`;
  }
  const { value, kid, wasPublished } = await rotateSigningKey(before.WAYBILL_SIGNING_KEY, flags.alg);
  updateKeyFile(file, before, { WAYBILL_SIGNING_KEY: value });
  const when = wasPublished
    ? `signs with it within seconds (or ${WAIT} after the last rotation)`
    : `publishes it now, and signs with it in ${WAIT}`;
  return `Rotated the signing key in ${file} to ${kid}.\nA running gateway ${when}. The old public key stays in the JWKS.`;
}

async function stepsFor(present: string | undefined, { vault, alg }: RotateFlags): Promise<string> {
  const deploy = "Set this, and restart the gateway (on Workers: wrangler secret put)";
  if (vault) {
    const line = `WAYBILL_VAULT_KEY=${rotateVaultKey(present ?? PRESENT)}`;
    const nodes = "With several nodes, first roll it out with the new key last, so that all can unlock with it.";
    return `# ${deploy}. The first key locks; keep the others, which unlock.\n# ${nodes}\n${line}`;
  }
  const { value, key, wasPublished } = await rotateSigningKey(present, alg);
  const sign = `The first key signs; the second is published for the next rotation.\nWAYBILL_SIGNING_KEY=${value}`;
  if (wasPublished) return `# ${deploy}. ${sign}`;
  return [
    `# 1. ${deploy}. It publishes the new key.`,
    `WAYBILL_SIGNING_KEY=${present ? keyList(present)[0] : PRESENT},${key}`,
    `# 2. After ${WAIT}, do the same with this. ${sign}`,
  ].join("\n");
}
