import { Command } from "commander";
import { WaybillError } from "../../protocol/errors.ts";
import { PRODUCT } from "../../protocol/product.ts";
import { keys } from "./commands/keys.ts";
import { login } from "./commands/login.ts";
import { route } from "./commands/route.ts";
import { serve } from "./commands/serve.ts";
import { stdio } from "./commands/stdio.ts";
import { store } from "./commands/store.ts";
import { verify } from "./commands/verify.ts";

const program = new Command(PRODUCT.name)
  .description("An A2A and MCP gateway that strips, seals and records every handoff.")
  .version(PRODUCT.version)
  .addCommand(serve)
  .addCommand(stdio)
  .addCommand(route)
  .addCommand(login)
  .addCommand(verify)
  .addCommand(keys)
  .addCommand(store);

export async function run(): Promise<void> {
  try {
    await program.parseAsync();
  } catch (error) {
    if (!(error instanceof WaybillError)) throw error;
    console.error(`waybill: ${error.message}`);
    process.exitCode = 1;
  }
}
