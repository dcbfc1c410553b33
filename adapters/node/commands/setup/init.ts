import { appendFileSync, chmodSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { Document, isSeq, visit } from "yaml";
import { newSecret } from "../../../../protocol/encoding.ts";
import { messageOf, WaybillError } from "../../../../protocol/errors.ts";
import type { JsonObject } from "../../../../protocol/json.ts";
import { generateKeys } from "../../../../src/auth/keys/keyring.ts";
import { configJsonSchema } from "../../../../src/config/json-schema.ts";
import { envFileBeside, envPathOf } from "../../env-file.ts";
import { ignoreFile, isTracked } from "../../store/gitignore.ts";
import { counted, print, printJson } from "../output.ts";
import { Imports } from "./imports.ts";
import { Secrets } from "./secrets.ts";
import { assertOwnFolder, PROJECT_FILES, writeWorkersProject } from "./workers-project.ts";

/** A copy of the schema beside the file works in an editor without a gateway, wherever the package is installed. */
const SCHEMA = ".waybill/schema.json";

/** A file needs an agent, and an empty pool reaches nothing. */
const PLACEHOLDER = "  example: { pool: [] } # Remove this once there is another.\n";

const ON_NODE = `  # files: { command: node, args: [files-server.js] }

# Only this machine can call. To serve others, listen wider, and give each caller a key and its grants:
# listen: 0.0.0.0:8787
# callers:
#   ci: { key: "\${CI_KEY}", allow: ["*"] }
`;

const ON_WORKERS = `
# A Worker is public, so each caller needs a key. This one is in .env, and also opens the console.
callers:
  me: { key: "\${WAYBILL_KEY}", allow: ["*"], admin: true }
`;

interface InitFlags {
  config: string;
  from?: string[];
  yes?: boolean;
  force?: boolean;
  json?: boolean;
  workers?: boolean;
}

export async function init(flags: InitFlags): Promise<void> {
  const { config: file } = flags;
  if (!/\.ya?ml$/i.test(file))
    throw new WaybillError("INVALID_PARAMS", "--config must end in .yaml: init writes YAML.");
  if (existsSync(file) && !flags.force) {
    throw new WaybillError("CONFLICT", `${file} exists. Pass --force to replace it, or --config to write another.`);
  }
  if (flags.workers) assertOwnFolder(file);
  const imports = new Imports();
  for (const source of flags.from ?? []) imports.addFile(source);
  if (!flags.from) await imports.discover(flags);

  for (const [name, { command }] of flags.workers ? imports.agents : []) {
    if (command && imports.agents.delete(name)) imports.notes.push(`${name} is left out: Workers can't run a command.`);
  }

  const { values } = envFileBeside(file);
  // Treat a name that this shell sets as taken: the gateway may lack it, and here it would override the `.env`.
  const secrets = new Secrets((name) => (process.env[name] === undefined ? values.get(name) : ""));
  const agents = new Map([...imports.agents].map(([name, agent]) => [name, secrets.withdrawFrom(name, agent)]));
  const made = flags.workers ? await workerSecrets() : [];
  // Keys that a deployment may be using are never replaced.
  const added = new Map([...secrets.moved, ...made.filter(([name]) => !values.has(name))]);
  const envFile = added.size > 0 ? envPathOf(file) : undefined;
  if (envFile && isTracked(envFile)) {
    const mend = `Run \`git rm --cached ${envFile}\`, or use another folder.`;
    throw new WaybillError("CONFLICT", `Secrets would go in ${envFile}, which git tracks. ${mend}`);
  }
  try {
    const schema = join(dirname(file), SCHEMA);
    mkdirSync(dirname(file), { recursive: true });
    // The store will lie in the same folder.
    mkdirSync(dirname(schema), { recursive: true, mode: 0o700 });
    writeFileSync(schema, JSON.stringify(configJsonSchema()));
    ignoreFile(schema);
    // The file's comments send keys there, also where none is put there now.
    if (!ignoreFile(envPathOf(file)) && envFile) throw new Error("The .gitignore beside it can't be written.");
    if (envFile) addVariables(envFile, added);
    writeFileSync(file, textOf(agents, flags.workers ? ON_WORKERS : ON_NODE), { flag: flags.force ? "w" : "wx" });
    if (flags.workers) writeWorkersProject(file);
  } catch (error) {
    throw new WaybillError("INVALID_PARAMS", `Can't write ${file}: ${messageOf(error)}`);
  }

  const { files: imported, notes } = imports;
  const [names, variables] = [[...agents.keys()], [...added.keys()]];
  if (flags.json) return printJson({ file, agents: names, imported, envFile, variables, notes });
  const flag = file === "waybill.yaml" ? "" : ` --config ${file}`;
  const next = flags.workers
    ? "run `npm install`, `npm run dev` to try it, and `npm run deploy`. Keep a copy of .env"
    : `run \`waybill check${flag}\`, then \`waybill serve${flag}\``;
  print(
    names.length > 0 ? `Wrote ${file} with ${counted(names.length, "agent")}: ${names.join(", ")}.` : `Wrote ${file}.`,
    ...(flags.workers ? [`Wrote ${PROJECT_FILES.join(" and ")}, and added Wrangler to package.json.`] : []),
    ...(envFile ? [`Put ${variables.join(", ")} in ${envFile}, and that in .gitignore.`] : []),
    ...notes,
    "",
    `Next: ${names.length > 0 ? "" : `add your agents to ${file}, `}${next}.`,
  );
}

async function workerSecrets(): Promise<[string, string][]> {
  return Object.entries({ ...(await generateKeys()), WAYBILL_KEY: newSecret() });
}

function textOf(agents: ReadonlyMap<string, JsonObject>, rest: string): string {
  const document = new Document({ agents }, { aliasDuplicateObjects: false });
  visit(document, (_, node) => {
    if (isSeq(node)) node.flow = true;
  });
  const written = document.toString({ lineWidth: 0, flowCollectionPadding: false });
  return `# yaml-language-server: $schema=${SCHEMA}
# \${NAME} is read from the environment, or from the .env beside this file.

${agents.size > 0 ? written : `agents:\n${PLACEHOLDER}`}  # planner: { a2a: "https://planner.example.com" }
  # search: { mcp: "https://search.example.com/mcp" }
  # shop: { openapi: "https://shop.example.com/openapi.json" }
${rest}`;
}

/** Other programs may share the file, so what it has stays. */
function addVariables(file: string, variables: ReadonlyMap<string, string>): void {
  appendFileSync(file, "", { mode: 0o600 });
  const before = readFileSync(file);
  if (getBOMEncoding(before)?.startsWith("utf-16")) throw new Error(`${file} is UTF-16. Save it as UTF-8.`);
  chmodSync(file, 0o600);
  const lines = [...variables].map(([name, value]) => `${name}=${quoted(value)}\n`);
  appendFileSync(file, (before.length > 0 && before.at(-1) !== 0x0a ? "\n" : "") + lines.join(""));
}

function quoted(value: string): string {
  if (!/['\r\n]/.test(value)) return `'${value}'`;
  return `"${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n").replaceAll("\r", "\\r")}"`;
}
