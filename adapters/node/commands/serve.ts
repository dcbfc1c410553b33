import { Command, Option } from "commander";
import { CARD_PATH } from "../../../protocol/a2a/card.ts";
import type { AgentStatus } from "../../../src/agents/directory.ts";
import { isLocalOnly } from "../../../src/auth/callers/callers.ts";
import type { Config } from "../../../src/config/schema.ts";
import { LEVELS, type Log } from "../../../src/io/log.ts";
import { type ConfigFlags, loadConfig, withConfigFlags } from "../config-source.ts";
import { nodePlatform } from "../platform.ts";
import { followConfig } from "../reload.ts";
import { type Serving, serveGateway } from "../server.ts";
import { LOG_FORMATS, type LogFlags, nextSignal, printable, terminalLog } from "../terminal.ts";
import { withManual } from "./manual.ts";
import { counted } from "./output.ts";

export const serve = withManual(withConfigFlags(new Command("serve")), {
  examples: ["waybill serve", "waybill serve --mcp search=https://search.example.com/mcp -- node files-server.js"],
  exits: { 0: "a signal stopped it", 1: "it could not start" },
})
  .description("run the gateway")
  .option("--listen <host:port>", "where to listen (default: 127.0.0.1:8787)")
  .option("--verbose", "log more, such as each task and what child processes print")
  .addOption(new Option("--log-level <level>", "what to log (default: WAYBILL_LOG_LEVEL, or info)").choices(LEVELS))
  .addOption(
    new Option("--log-format <format>", "(default: WAYBILL_LOG_FORMAT, or text on a terminal)").choices(LOG_FORMATS),
  )
  .action(async (command: string[], flags: ConfigFlags & LogFlags) => {
    const loaded = loadConfig(flags, command);
    const { config, directory, file } = loaded;
    const log = terminalLog(flags);
    const serving = await serveGateway(config, { platform: nodePlatform({ directory }), log });
    followConfig(serving, loaded, () => loadConfig({ ...flags, config: file }, command));
    void stopOnSignal(serving, log);
    const agents = await serving.ready.catch(async (error: unknown) => {
      await serving.close();
      throw error;
    });
    console.log(welcome(serving, agents, config));
  });

async function stopOnSignal(serving: Serving, log: Log): Promise<never> {
  await nextSignal(["SIGINT", "SIGTERM"]);
  const notice = setTimeout(
    () => log("info", "Waiting for running tasks (limits.drain). Ctrl-C again stops now."),
    250,
  );
  await Promise.race([serving.drain(), nextSignal(["SIGINT"], Date.now())]);
  clearTimeout(notice);
  await serving.close();
  process.exit();
}

/** A link with a token makes an admin, so it goes only to a terminal. Any other output may end up in a log. */
function linkToConsole({ url, address, consoleLink }: Serving, config: Config): string {
  if (isLocalOnly(config)) return `http://${address}/console`;
  return process.stdout.isTTY ? consoleLink() : `${url}/console`;
}

function welcome(serving: Serving, agents: AgentStatus[], config: Config): string {
  const { url, address } = serving;
  const { callers, anonymous, oauth } = config;
  const width = Math.max(...agents.map(({ name }) => name.length));
  const kindWidth = Math.max("command".length, ...agents.map(({ kind }) => kind.length));
  const rows = agents.flatMap((agent) => {
    const detail = "problem" in agent ? agent.problem : counted(agent.skills, "skill");
    const row = `  ${agent.name.padEnd(width)}  ${agent.kind.padEnd(kindWidth)}  ${agent.state.padEnd(4)}  ${detail}`;
    return [row, ...agent.warnings.map((warning) => `    ${warning}`)].map(printable);
  });
  const headers = callers && !anonymous && !oauth?.signIn ? { Authorization: "Bearer <a caller's key>" } : undefined;
  return `Waybill is ready at ${url}${url.endsWith(`//${address}`) ? "" : ` (listening on ${address})`}

  MCP      ${url}/mcp
  A2A      ${url}/a2a
  Card     ${url}${CARD_PATH}
  Console  ${linkToConsole(serving, config)}

Agents, each also at ${url}/agents/{name}/mcp and /a2a:

${rows.join("\n")}

Paste into your MCP client's settings:

  ${JSON.stringify({ mcpServers: { waybill: { type: "http", url: `${url}/mcp`, headers } } })}
`;
}
