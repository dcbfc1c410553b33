/** Virtual environments of Python, each from a requirements file of exact versions. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { installPython } from "../../services/frameworks/programs.js";
import { pypiPackages } from "../../support/on-demand.js";

/** Semantic Kernel needs these two, which have no wheels. Both are plain Python. */
const WITHOUT_WHEELS = ["pybars4", "pymeta3"];

/** The versions in a requirements file, by the name of the package with its extras. */
export function pinsOf(file) {
  return Object.fromEntries(
    [...readFileSync(file, "utf8").matchAll(/^(\S+)==(\S+)$/gm)].map(([, name, version]) => [name, version]),
  );
}

/** The path of a Python that has what a requirements file names. */
export async function pythonWith(file) {
  // Before 3.12, CrewAI fails as it closes a connection to an MCP server.
  const { python } = pinsOf(file)["crewai[a2a]"] ? await installPython() : {};
  return join(await pypiPackages(pinsOf(file), { fromSource: WITHOUT_WHEELS, python }), "bin", "python");
}
