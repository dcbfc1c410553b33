/** Where the command's configuration comes from: a file, or flags for a quick try. */
import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, resolve, sep } from "node:path";
import type { Command } from "commander";
import { attempt, messageOf } from "../../protocol/errors.ts";
import { asciiNameOf } from "../../src/config/agents.ts";
import type { ClientPlace } from "../../src/config/clients/client.ts";
import { type ReadOptions, readConfig, readDraft } from "../../src/config/file/read.ts";
import { configError, parseConfig } from "../../src/config/parse.ts";
import { type Config, configShape } from "../../src/config/schema.ts";
import { withHome } from "./children/home.ts";
import { placeOfFile } from "./client-files.ts";
import { envFileBeside, loadOwnVariables, realEnvironment } from "./env-file.ts";
import { decodeText } from "./text-encoding.ts";

const DEFAULT_FILES = ["waybill.yaml", "waybill.yml", "waybill.json", "waybill.jsonc"];

export interface ConfigFlags {
  config?: string;
  a2a?: string[];
  mcp?: string[];
  openapi?: string[];
  listen?: string;
  store?: string;
}

export interface LoadedConfig {
  config: Config;
  /** What its relative paths start from. */
  directory: string;
  /** Missing where flags gave the agents. */
  file?: string;
  /** The file's text. */
  text?: string;
  /** The paths of the other files that it names, in `${file:…}` and `envFile`, and of its client's other files. */
  named?: string[];
}

/** The parser for an option that may be repeated. */
export const collect = (value: string, values: string[] = []) => [...values, value];

/** Adds to a command the flags that `loadConfig` reads. */
export function withConfigFlags(command: Command): Command {
  return command
    .option("-c, --config <file>", "the configuration, in YAML or JSON (default: waybill.yaml)")
    .option("--a2a <[name=]url>", "without a file: an A2A agent; may be repeated", collect)
    .option("--mcp <[name=]url>", "without a file: an MCP server; may be repeated", collect)
    .option("--openapi <[name=]document>", "without a file: an HTTP API, by its document; may be repeated", collect)
    .option("--store <url>", "where records are kept (default: sqlite:.waybill/state.db)")
    .argument("[command...]", "without a file, after --: the command of an MCP server");
}

export function loadConfig(flags: ConfigFlags, command: string[] = []): LoadedConfig {
  const agents = agentsFromFlags(flags, command);
  const hasAgents = Object.keys(agents).length > 0;
  if (hasAgents && flags.config) throw configError(["Give agents either in --config or by flags, not both."]);
  const { config, ...place }: LoadedConfig = hasAgents
    ? { config: parseConfig({ agents }, () => "flags"), directory: process.cwd() }
    : loadFile(flags.config);

  const listen =
    flags.listen === undefined ? config.listen : checkFlag("listen", configShape.shape.listen.safeParse(flags.listen));
  const store =
    flags.store === undefined ? config.store : checkFlag("store", configShape.shape.store.safeParse(flags.store));
  return { config: { ...config, listen, store }, ...place };
}

/** Takes the `WAYBILL_` keys and the network's variables from the `.env` beside the configuration, if there is one. */
export function loadKeys({ config }: ConfigFlags): void {
  const file = config ?? defaultFile();
  if (file !== undefined) loadOwnVariables(envFileBeside(file));
}

export function hasConfigFile(): boolean {
  return defaultFile() !== undefined;
}

function defaultFile(): string | undefined {
  return DEFAULT_FILES.find((name) => existsSync(name));
}

function checkFlag<T>(name: string, { data, error }: { data?: T; error?: { issues: { message: string }[] } }): T {
  if (data === undefined) throw configError([`--${name}: ${error?.issues[0]?.message}`]);
  return data;
}

function loadFile(given: string | undefined): LoadedConfig {
  const file = given ?? defaultFile();
  if (file === undefined) {
    throw configError([
      "There is no waybill.yaml here. Pass --config FILE, or try --a2a URL, --mcp URL or -- COMMAND.",
    ]);
  }
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw configError([`Can't read ${file}: ${messageOf(error)}`]);
  }
  const text = decode(bytes, file);
  const place = placeOfFile(file);
  const named = Object.values(place.related ?? {}).flatMap((files) => files.map(({ source }) => source));
  const config = readConfig(text, { ...readOptions(place, named), envFile: envFileBeside(file) });
  return { config, file, directory: dirname(resolve(file)), text, named };
}

/** What can be read of a file that `loadConfig` may refuse. One that can't be read at all counts as empty. */
export function loadDraft(file: string, lastGood: string): unknown {
  const text = attempt(() => decodeText(readFileSync(file), file)) ?? "";
  const place = attempt(() => placeOfFile(file)) ?? { source: file };
  return readDraft(text, lastGood, { ...readOptions(place), envFile: attempt(() => envFileBeside(file)) });
}

/** `named` collects the paths of the files that are read. */
function readOptions(place: ClientPlace, named: string[] = []): ReadOptions {
  const directory = dirname(resolve(place.source));
  return {
    ...place,
    env: realEnvironment(),
    editor: editorVariables(place.workspace ?? directory),
    readFile(path) {
      named.push(resolve(directory, withHome(path)));
      return decode(readFileSync(resolve(directory, withHome(path))), "It");
    },
  };
}

/** What VS Code and Cursor fill in themselves. */
function editorVariables(folder: string): Map<string, string> {
  const folders = { workspaceFolder: folder, workspaceFolderBasename: basename(folder), userHome: homedir() };
  return new Map(Object.entries({ ...folders, pathSeparator: sep, "/": sep }));
}

function decode(bytes: Buffer, name: string): string {
  const text = decodeText(bytes, name);
  // The decoder puts U+FFFD for what it can't read, but a file may also hold that character itself.
  if (!text.includes("\ufffd") || isUtf8(bytes)) return text;
  throw configError([`${name} is neither UTF-8 nor UTF-16. Save it as UTF-8.`]);
}

function agentsFromFlags(
  { a2a = [], mcp = [], openapi = [] }: ConfigFlags,
  [command, ...args]: string[],
): Record<string, unknown> {
  const agents = new Map<string, unknown>();
  const add = (name: string, agent: unknown) => {
    let free = name;
    for (let count = 2; agents.has(free); count++) free = `${name}-${count}`;
    agents.set(free, agent);
  };
  for (const [kind, values] of Object.entries({ a2a, mcp, openapi })) {
    for (const value of values) {
      const [, name = kind, address] = /^(?:([\w-]+)=)?(.*)$/s.exec(value) ?? [];
      add(name, { [kind]: address });
    }
  }
  if (command) {
    const program =
      /^(node|npx|uvx|python3?|bunx?|deno)$/.test(basename(command)) && args.find((arg) => !arg.startsWith("-"));
    const name = asciiNameOf(basename(program || command).replace(/(?!^)[.@].*/, ""))
      .slice(0, 32)
      .replace(/[-_]$/, "");
    add(name && name !== "waybill" ? name : "command", { command, args });
  }
  return Object.fromEntries(agents);
}
