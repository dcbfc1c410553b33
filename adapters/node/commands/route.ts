import { Command } from "commander";
import { didYouMean } from "../../../cards/names.ts";
import type { Match } from "../../../cards/ranker.ts";
import { textOf } from "../../../protocol/a2a/model.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { LOCAL_CALLER } from "../../../src/access/callers.ts";
import { Grants } from "../../../src/access/grants.ts";
import type { Config } from "../../../src/config/schema.ts";
import { type Core, openCore } from "../../../src/core.ts";
import { VECTOR_SHELF } from "../../../src/routing/card-vectors.ts";
import { rankSkills } from "../../../src/routing/match.ts";
import { type Route, type Routing, routeByContent } from "../../../src/routing/route.ts";
import { SqlStore } from "../../sql/store.ts";
import { type ConfigFlags, type LoadedConfig, loadConfig, withConfigFlags } from "../config-source.ts";
import { nodePlatform } from "../platform.ts";
import { keysOf, mayExist, openDriver } from "../records.ts";
import { IN_MEMORY } from "../sqlite.ts";
import { printable, terminalLog } from "../terminal.ts";

const MOST_SHOWN = 10;
/** The records that say which agents there are, and what they can do. */
const SHELVES = ["profile", "registration", "override", VECTOR_SHELF];

export const route = withConfigFlags(new Command("route").argument("<text>", "the message"))
  .description("show where a message would go, and the ranking, without sending it")
  .option("--caller <name>", "route as this caller (default: one that may use everything)")
  .option("--json", "print JSON")
  .action(async (text: string, command: string[], flags: ConfigFlags & { caller?: string; json?: boolean }) => {
    const loaded = loadConfig(flags, command);
    const caller = callerNamed(loaded.config, flags.caller);
    const core = await openCopy(loaded);
    try {
      const report = await decide(core, caller, text);
      const rows = report.ranking.map(
        ({ agent, skill, score, fits }) => `  ${score.toFixed(3)}  ${agent}/${skill}${fits ? "" : "  (too weak)"}`,
      );
      const lines = [report.route ? explain(report.route) : `Refused: ${report.error.message}`, ...rows];
      console.log(flags.json ? JSON.stringify(report, undefined, 2) : lines.map(printable).join("\n"));
      if (!report.route) process.exitCode = 1;
    } finally {
      await core.close();
    }
  });

function callerNamed({ callers = {} }: Config, name: string | undefined): Routing["caller"] {
  if (name === undefined) return { name: LOCAL_CALLER, grants: new Grants(["*"]) };
  const allow = callers[name]?.allow;
  if (allow) return { name, grants: new Grants(allow) };
  throw new WaybillError("INVALID_PARAMS", `No caller is named ${name}.${didYouMean(name, Object.keys(callers))}`);
}

/** A gateway in memory that starts from the stored agents and cards. It takes no lock, and finds no task to run. */
function openCopy({ config, directory }: LoadedConfig): Promise<Core> {
  const platform = nodePlatform({ directory });
  const open = async () => {
    const copy = await platform.open({ ...config, store: `sqlite:${IN_MEMORY}` });
    if (!mayExist(config, directory)) return copy;
    const keys = await keysOf(config, directory);
    const store = await SqlStore.open(await openDriver(config, directory));
    try {
      for (const kind of SHELVES) {
        for (const [name, record] of await store.shelf(kind).all()) await copy.store.shelf(kind).put(name, record);
      }
    } finally {
      await store.close();
    }
    return { store: copy.store, keys };
  };
  return openCore(config, { ...platform, open }, terminalLog({}));
}

async function decide({ roster, meaning, settings }: Core, caller: Routing["caller"], text: string) {
  await roster.ready;
  const { config, boundary } = settings();
  const parts = [{ text: boundary.strip(text).value }];
  let matches: Match[] = [];
  const onRanking = (ranked: Match[]) => {
    matches = ranked;
  };
  const outcome = await routeByContent({ roster, config, meaning, caller, agent: undefined, parts, onRanking }).then(
    (route) => ({ route, error: undefined }),
    (error: unknown) => {
      if (!(error instanceof WaybillError)) throw error;
      return { route: undefined, error: { code: error.code, message: error.message } };
    },
  );
  if (matches.length === 0) matches = await rankSkills(roster, caller.grants, textOf(parts));
  const ranking = matches.slice(0, MOST_SHOWN).map(({ offer, score, fits }) => {
    return { agent: offer.agent, skill: offer.id, score: Number(score.toFixed(3)), fits };
  });
  return { ...outcome, ranking };
}

function explain({ agent, skill, by, rule, score }: Route): string {
  const how = by === "rule" ? `routes[${rule}]` : by === "match" ? "the best match" : by;
  const why = score === undefined ? how : `${how} (${score})`;
  return `To ${agent}${skill === undefined ? "" : `/${skill}`}, by ${why}.`;
}
