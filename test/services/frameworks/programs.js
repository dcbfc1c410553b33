/** Installs the frameworks, and runs programs on them with no way to reach beyond loopback. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { later, scratchFolder } from "../../support/cleanup.js";
import { ROOT } from "../../support/command.js";
import { condaPackage, npmPackages, recentNode } from "../../support/on-demand.js";

const here = (path) => new URL(path, import.meta.url);
const EXAMPLE = `${ROOT}examples/frameworks`;

export const PAGE = readFileSync(`${ROOT}docs/frameworks.md`, "utf8");
export const PYTHON_PAGE = readFileSync(`${ROOT}docs/python-frameworks.md`, "utf8");

/** The fenced blocks of both pages, by the file name in their first line. */
export const SNIPPETS = Object.fromEntries(
  [...(PAGE + PYTHON_PAGE).matchAll(/^```\w+\n((?:\/\/|#) (\S+)\n.*?)^```$/gms)].map(([, code, name]) => [name, code]),
);

export const PACKAGES = {
  ...JSON.parse(readFileSync(`${EXAMPLE}/package.json`, "utf8")).dependencies,
  "@ai-sdk/mcp": "2.0.108",
  "@ai-sdk/openai-compatible": "3.0.103",
  "@langchain/core": "1.5.1",
  "@langchain/langgraph": "1.7.5",
  "@langchain/mcp-adapters": "2.0.3",
  "@langchain/openai": "1.8.5",
  "@modelcontextprotocol/sdk": "1.32.3",
  ai: "7.1.5",
  langchain: "1.6.7",
  openai: "7.79.0",
};

export const PYTHON_MCP = "1.28.1";

/** With a home of its own, this is all the environment that a program has: it finds no credentials. */
export const OFFLINE = {
  NODE_OPTIONS: `--import=${here("guard/loopback-only.js")}`,
  PYTHONPATH: fileURLToPath(here("guard")),
  PYTHONDONTWRITEBYTECODE: "1",
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  LANGSMITH_TRACING: "false",
  LANGGRAPH_CLI_NO_ANALYTICS: "1",
  LANGGRAPH_NO_VERSION_CHECK: "1",
  LANGCHAIN_TRACING_V2: "false",
  METADATA_SERVER_DETECTION: "none",
  NO_GCE_CHECK: "true",
  OTEL_SDK_DISABLED: "true",
  AZURE_TELEMETRY_DISABLED: "true",
  CREWAI_DISABLE_TELEMETRY: "true",
  CREWAI_DISABLE_VERSION_CHECK: "true",
  CREWAI_TRACING_ENABLED: "false",
  ANONYMIZED_TELEMETRY: "false",
  FASTMCP_CHECK_FOR_UPDATES: "off",
  PYDANTIC_AI_NO_VERSION_CHECK: "1",
  LITELLM_LOCAL_MODEL_COST_MAP: "true",
};

/** `output()` gives what it printed once it has ended well; `printed(text)` waits for a text. */
export function start(command, args, { cwd = scratchFolder(), env } = {}) {
  const child = spawn(command, args, { cwd, env: { ...OFFLINE, HOME: cwd, ...env } });
  const written = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (chunk) => (written[name] += chunk));
  const closed = once(child, "close");
  later(() => child.kill() && closed);
  const failure = () => new Error(`Exit code ${child.exitCode}:\n${written.stdout}${written.stderr}`);
  return {
    async output() {
      const [code] = await closed;
      if (code !== 0) throw failure();
      return written.stdout.trim();
    },
    printed: (text) =>
      new Promise((resolve, reject) => {
        for (const name of ["stdout", "stderr"])
          child[name].on("data", () => written[name].includes(text) && resolve());
        closed.then(() => reject(failure()), reject);
      }),
  };
}

/** Node with the frameworks. `snippet` runs a program of the page beside a file of `models`. */
export async function installJavaScript() {
  const [node, modules] = await Promise.all([recentNode(), npmPackages(PACKAGES)]);
  function project() {
    const folder = scratchFolder();
    symlinkSync(modules, join(folder, "node_modules"));
    writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module" }));
    return folder;
  }
  return {
    node,
    snippet(name, { model, env }) {
      const cwd = project();
      writeFileSync(join(cwd, name), SNIPPETS[name]);
      copyFileSync(here(`models/${model}`), join(cwd, "model.js"));
      return start(node, [name], { cwd, env });
    },
    /** Runs a copy of the example, so that it shares this install. */
    example() {
      const folder = project();
      const cwd = join(folder, "frameworks");
      cpSync(EXAMPLE, cwd, { recursive: true, filter: (path) => !path.endsWith("node_modules") });
      symlinkSync(`${ROOT}examples/support`, join(folder, "support"));
      return start(node, ["start.js"], { cwd });
    },
  };
}

/** Python with `mcp`. */
export async function installPython() {
  const otherwise = "name a Python that has mcp in WAYBILL_TEST_PYTHON";
  const python =
    process.env.WAYBILL_TEST_PYTHON ?? join(await condaPackage(`python=3.12 mcp=${PYTHON_MCP}`, otherwise), "python");
  return { python, snippet: (name, { env }) => start(python, ["-c", SNIPPETS[name]], { env }) };
}
