/** Runs the programs of docs/python-frameworks.md as they are printed, under the loopback guard. */
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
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
  autogen: here("requirements/mcp-1.txt"),
  semantic_kernel: here("requirements/mcp-1.txt"),
  langchain: here("requirements/mcp-1.txt"),
  pydantic_ai: here("requirements/mcp-2.txt"),
  adk: here("requirements/mcp-2.txt"),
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
  return start(await pythonWith(REQUIREMENTS[framework]), [name], { cwd, env: settings });
}
