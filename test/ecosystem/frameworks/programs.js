/** Runs the programs of docs/python-frameworks.md as they are printed, under the loopback guard. */
import { copyFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { SNIPPETS, start } from "../../services/frameworks/programs.js";
import { MODEL_KEY } from "../../services/frameworks/weather.js";
import { scratchFolder } from "../../support/cleanup.js";
import { pythonWith } from "./environments.js";

const here = (path) => new URL(path, import.meta.url);

/**
 * Each framework's requirements, by the first word of its programs. They can't share one environment: some need
 * version 1 of `mcp` and some version 2, and CrewAI needs an earlier `a2a-sdk` than ADK is tested with.
 */
export const REQUIREMENTS = {
  crewai: here("requirements/crewai.txt"),
  autogen: here("requirements/microsoft.txt"),
  semantic_kernel: here("requirements/microsoft.txt"),
  langchain: here("requirements/langchain.txt"),
  pydantic_ai: here("requirements/adk-and-pydantic-ai.txt"),
  adk: here("requirements/adk-and-pydantic-ai.txt"),
};

export async function installAll() {
  for (const file of Object.values(REQUIREMENTS)) await pythonWith(file);
}

/** Starts a program beside a `model.py` that points its framework's own OpenAI client at `model`. */
export async function program(framework, verb, { model, env }) {
  const [cwd, name] = [scratchFolder(), `${framework}_${verb}.py`];
  writeFileSync(join(cwd, name), SNIPPETS[name]);
  copyFileSync(here(`models/${framework}_model.py`), join(cwd, "model.py"));
  // Without the bytecode of its packages, a framework takes several times as long to start.
  const settings = { PYTHONDONTWRITEBYTECODE: "", MODEL_URL: model?.url, MODEL_KEY, ...env };
  const python = await pythonWith(REQUIREMENTS[framework]);
  const commands = SNIPPETS[`${framework}_${verb}.sh`];
  if (!commands) return start(python, [name], { cwd, env: settings });
  // The last command takes the shell's place, so that it ends with the test.
  const script = commands.replace(/.+\n$/, "exec $&");
  return start("/bin/sh", ["-c", script], { cwd, env: { ...settings, PATH: dirname(python) } });
}
