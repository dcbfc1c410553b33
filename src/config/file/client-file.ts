/** Reads the settings file of an MCP client, such as Claude, Cursor or VS Code. */
import { didYouMean } from "../../../cards/names.ts";
import { isObject, type JsonObject, valueAt } from "../../../protocol/json.ts";
import { agentName, nameForServer } from "../agents.ts";
import { configShape } from "../schema.ts";
import { agentOfServer, blocksIn, isDisabled, serverSettings } from "../servers.ts";
import { type ConfigDocument, readDocument } from "./document.ts";
import { inputOf, replaceVariables, type Variable } from "./variables.ts";

/** Claude Desktop's own keys, which come along when its file is pasted into ours. */
const DESKTOP_KEYS = ["globalShortcut", "preferences"];

const OUR_KEYS = Object.keys(configShape.shape).filter((key) => key !== "$schema" && !(key in serverSettings));

export interface ClientPlace {
  /** The file's name or path, for errors. */
  source: string;
  /** The project's folder, if the file is in its `.vscode` or `.cursor`. Its servers run there. */
  workspace?: string;
  /** The folder whose servers to add, from those that Claude Code keeps under `projects`. */
  project?: string;
}

/**
 * Removes the settings that only a client reads. In a Waybill file, an unknown key is kept so that it is refused:
 * ignoring a misspelled `callers` would leave the gateway open.
 */
export function withoutClientKeys({ values, isJson }: ConfigDocument, place: ClientPlace): unknown {
  if (!isObject(values)) return values;
  const keys = Object.keys(values);
  const isOurs = (key: string) => OUR_KEYS.includes(key) || didYouMean(key, OUR_KEYS) !== "";
  const isClientFile = isJson && !/^waybill/i.test(fileName(place.source)) && !keys.some(isOurs);
  const settings = isClientFile
    ? clientSettings(values, place)
    : Object.fromEntries(Object.entries(values).filter(([key]) => !DESKTOP_KEYS.includes(key)));
  for (const { servers } of blocksIn(settings)) {
    for (const [title, server] of Object.entries(servers)) {
      if (isDisabled(server) || (isClientFile && isGateway(title, server, place))) delete servers[title];
    }
  }
  return settings;
}

export interface ClientAgents {
  /** As they would be written under `agents`. Variables stay variables. */
  agents: Record<string, JsonObject>;
  /** What was left out, and which variables to set. */
  notes: string[];
}

/** Returns the servers in a client's settings file as agents. Throws `INVALID_CONFIG` if it can't be parsed. */
export function agentsOfClient(text: string, place: ClientPlace): ClientAgents {
  const { values } = readDocument(text, place.source);
  const settings = isObject(values) ? clientSettings(values, place) : {};
  const agents = new Map<string, JsonObject>();
  const notes = new Set<string>();
  const fill = ({ whole, name, operator, argument }: Variable) => {
    if (name === "workspaceFolder") return place.workspace ?? whole;
    if (name !== "input" || operator !== ":") return whole.replace("${env:", "${");
    const input = inputOf(settings, argument);
    if (input.fallback !== undefined) return `\${${input.name}:-${input.fallback}}`;
    notes.add(`Set ${input.name} in .env, in place of the prompt for ${argument}.`);
    return `\${${input.name}}`;
  };
  for (const [title, server] of blocksIn(settings).flatMap(({ servers }) => Object.entries(servers))) {
    if (!isObject(server) || isGateway(title, server, place)) continue;
    if (isDisabled(server)) {
      notes.add(`${title} is disabled, and was left out.`);
      continue;
    }
    const stem = agentName.safeParse(nameForServer(nameForServer(title).slice(0, 44))).data ?? "server";
    let name = stem;
    for (let count = 2; agents.has(name); count++) name = `${stem}-${count}`;
    const agent = replaceVariables(agentOfServer(server), { fill, escaped: "$${" });
    if (isObject(agent)) agents.set(name, agent);
  }
  return { agents: Object.fromEntries(agents), notes: [...notes] };
}

function clientSettings(values: JsonObject, { workspace, project }: ClientPlace): JsonObject {
  const settings = Object.fromEntries(Object.entries(values).filter(([key]) => Object.hasOwn(serverSettings, key)));
  const local = project === undefined ? undefined : valueAt(values, ["projects", project, "mcpServers"]);
  if (isObject(local)) settings.mcpServers = { ...Object(settings.mcpServers), ...local };
  for (const server of blocksIn(settings).flatMap(({ servers }) => Object.values(servers))) {
    if (workspace && isObject(server) && server.command) server.cwd ??= workspace;
  }
  return settings;
}

/** Whether an entry is for this gateway, which would otherwise start itself without end. */
function isGateway(title: string, server: unknown, { source }: ClientPlace): boolean {
  const words = [valueAt(server, ["command"]), valueAt(server, ["args"])].flat().map((word) => fileName(String(word)));
  const startsUs = words.some((word) => word.startsWith("waybill")) && words.includes(fileName(source));
  return startsUs || title.toLowerCase() === "waybill";
}

function fileName(path: string): string {
  return path.split(/[\\/=]/).at(-1) ?? path;
}
