import { Command } from "commander";
import { didYouMean } from "../../../cards/names.ts";
import type { Match } from "../../../cards/ranking/ranker.ts";
import { textOf } from "../../../protocol/a2a/model.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { rankSkills } from "../../../src/agents/routing/match.ts";
import { type Routing, routeByContent } from "../../../src/agents/routing/route.ts";
import { LOCAL_CALLER } from "../../../src/auth/callers/callers.ts";
import { Grants } from "../../../src/auth/callers/grants.ts";
import type { Config } from "../../../src/config/schema.ts";
import type { TaskRoute } from "../../../src/tasks/task.ts";
import type { Services } from "../../../src/wiring/services.ts";
import { type ConfigFlags, loadConfig, withConfigFlags } from "../config-source.ts";
import { terminalLog } from "../terminal.ts";
import { withManual } from "./manual.ts";
import { openCopy } from "./offline-gateway.ts";
import { print, printJson } from "./output.ts";

const MAX_SHOWN = 10;

export const route = withManual(withConfigFlags(new Command("route").argument("<text>", "the message")), {
  examples: ['waybill route "Book a flight to Oslo" --caller app'],
  exits: { 0: "it has a route", 1: "it has none, or the command failed" },
})
  .description("show where a message would go, and the ranking, without sending it")
  .option("--caller <name>", "route as this caller (default: one that may use everything)")
  .option("--json", "print JSON")
  .action(async (text: string, command: string[], flags: ConfigFlags & { caller?: string; json?: boolean }) => {
    const loaded = loadConfig(flags, command);
    const caller = callerNamed(loaded.config, flags.caller);
    const services = await openCopy(loaded, terminalLog({}));
    try {
      const report = await decide(services, caller, text);
      const rows = report.ranking.map(
        ({ agent, skill, score, fits }) => `  ${score.toFixed(3)}  ${agent}/${skill}${fits ? "" : "  (too weak)"}`,
      );
      const lines = [report.route ? explain(report.route) : `Refused: ${report.error.message}`, ...rows];
      if (flags.json) printJson(report);
      else print(...lines);
      if (!report.route) process.exitCode = 1;
    } finally {
      await services.close();
    }
  });

function callerNamed({ callers = {} }: Config, name: string | undefined): Routing["caller"] {
  if (name === undefined) return { name: LOCAL_CALLER, grants: new Grants(["*"]) };
  const allow = callers[name]?.allow;
  if (allow) return { name, grants: new Grants(allow) };
  throw new WaybillError("INVALID_PARAMS", `No caller is named ${name}.${didYouMean(name, Object.keys(callers))}`);
}

async function decide({ directory, semanticRouter, settings }: Services, caller: Routing["caller"], text: string) {
  await directory.ready;
  const { config, boundary } = settings();
  const parts = [{ text: boundary.strip(text).value }];
  let matches: Match[] = [];
  const onRanking = (ranked: Match[]) => {
    matches = ranked;
  };
  const routing = { directory, config, semanticRouter, caller, agent: undefined, parts, onRanking };
  const outcome = await routeByContent(routing).then(
    (route) => ({ route, error: undefined }),
    (error: unknown) => {
      if (!(error instanceof WaybillError)) throw error;
      return { route: undefined, error: { code: error.code, message: error.message } };
    },
  );
  if (matches.length === 0) matches = await rankSkills(directory, caller.grants, textOf(parts));
  const ranking = matches.slice(0, MAX_SHOWN).map(({ offer, score, fits }) => {
    return { agent: offer.agent, skill: offer.id, score: Number(score.toFixed(3)), fits };
  });
  return { ...outcome, ranking };
}

function explain({ agent, skill, by, rule, score }: TaskRoute): string {
  const how = by === "rule" ? `routes[${rule}]` : by === "match" ? "the best match" : by;
  const why = score === undefined ? how : `${how} (${score})`;
  return `To ${agent}${skill === undefined ? "" : `/${skill}`}, by ${why}.`;
}
