// Gives an example a Python that has its requirements.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** The path in `PYTHON`, or else that of a `.venv` beside the requirements file, which it fills. */
export function pythonFor(requirements) {
  if (process.env.PYTHON) return process.env.PYTHON;
  const folder = fileURLToPath(new URL(".venv", requirements));
  const python = join(folder, process.platform === "win32" ? "Scripts" : "bin", "python");
  const install = ["install", "--quiet", "--disable-pip-version-check", "--requirement", fileURLToPath(requirements)];
  console.error(`Installing the requirements in ${folder}`);
  execFileSync(process.platform === "win32" ? "py" : "python3", ["-m", "venv", folder], { stdio: "inherit" });
  writeFileSync(join(folder, ".gitignore"), "*\n");
  execFileSync(python, ["-m", "pip", ...install], { stdio: "inherit" });
  return python;
}
