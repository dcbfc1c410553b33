import { Command, Option } from "commander";
import { HANDLE_ALGORITHMS } from "../../../protocol/handle/claims.ts";
import { generateKeys } from "../../../src/keys/keyring.ts";
import type { SigningAlgorithm } from "../../../src/keys/signing-key.ts";
import { formatKeys } from "../key-file.ts";

export const keys = new Command("keys").description("make the signing key and the vault key");

keys
  .command("new")
  .description("print two new keys as NAME=value lines")
  .addOption(new Option("--alg <name>", "what the signing key is for").choices(HANDLE_ALGORITHMS).default("EdDSA"))
  .action(async ({ alg }: { alg: SigningAlgorithm }) => {
    process.stdout.write(formatKeys(await generateKeys(alg)));
  });
