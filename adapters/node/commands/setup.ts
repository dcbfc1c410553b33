/** The commands that come before `serve`. Their code loads on demand, so that `serve` doesn't wait for it. */
import { Command } from "commander";
import { collect, withConfigFlags } from "../config-source.ts";
import { EXIT, withManual } from "./manual.ts";

export const init = withManual(new Command("init"), {
  examples: ["waybill init", "waybill init --yes", "waybill init --workers", "waybill init --from ~/.cursor/mcp.json"],
  exits: { [EXIT.done]: "written", [EXIT.unable]: "not written: bad usage, the file exists, or one can't be read" },
})
  .summary("write a waybill.yaml, with the servers of your MCP clients")
  .description(
    "Writes a waybill.yaml, and offers to import the servers of Claude Desktop, Claude Code, Cursor and VS Code. " +
      "Their secrets go to a private .env beside it.",
  )
  .option("-c, --config <file>", "the file to write", "waybill.yaml")
  .option("--from <file>", "import these settings, and look for no others; may be repeated", collect)
  .option("-y, --yes", "import all that is found, without asking")
  .option("--workers", "also write a Wrangler project, with new keys")
  .option("--force", "replace the file if it exists")
  .option("--json", "print JSON")
  .action(async (flags) => (await import("./setup/init.ts")).init(flags));

export const check = withManual(withConfigFlags(new Command("check")), {
  examples: ["waybill check", "waybill check --config staging.yaml --no-models --json"],
  exits: { [EXIT.done]: "nothing to fix", [EXIT.faulty]: "something to fix", [EXIT.unable]: "bad usage" },
})
  .summary("validate the configuration, try each agent, and say what to fix")
  .description("Validates the configuration, tries each agent, model and the store, and runs no task.")
  .option("--wait <duration>", "how long a slow agent or model may take", "30s")
  .option("--no-models", "leave the models alone: trying one costs a few tokens")
  .option("--json", "print JSON")
  .action(async (command, flags) => (await import("./setup/check.ts")).check(command, flags));
