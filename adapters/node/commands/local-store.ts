import type { Command } from "commander";
import { check } from "../../../protocol/json.ts";
import { configShape } from "../../../src/config/schema.ts";
import { type ConfigFlags, hasConfigFile, loadConfig } from "../config-source.ts";

export type StoreFlags = Pick<ConfigFlags, "config" | "store">;

export function withStoreFlags(command: Command): Command {
  return command
    .option("-c, --config <file>", "the gateway's configuration (default: waybill.yaml)")
    .option("--store <url>", "the gateway's store (default: sqlite:.waybill/state.db)");
}

/** The store of the gateway that runs here, which may have been started with flags and no file. */
export function findStore(flags: StoreFlags): { config: { store: string }; directory: string } {
  if (flags.config || (!flags.store && hasConfigFile())) return loadConfig(flags);
  const store = check(configShape.shape.store, flags.store, "INVALID_CONFIG", "--store");
  return { config: { store }, directory: process.cwd() };
}
