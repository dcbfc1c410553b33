/** What the gateways in Python share: one interpreter, one HTTP server and one MCP SDK. */
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { condaPackage, pypiPackages } from "../../../test/support/on-demand.js";

/** Uvicorn takes up uvloop and httptools when they are installed. */
const SHARED = { uvicorn: "0.58.0", uvloop: "0.24.0", httptools: "0.9.0", mcp: "2.4.1" };
const HERE = fileURLToPath(new URL(".", import.meta.url));
const SETTINGS = {
  PYTHONPATH: HERE,
  OTEL_SDK_DISABLED: "true",
  // Nothing here uses TLS. With a folder of no certificates, an HTTP client made for one call does not parse them all.
  SSL_CERT_DIR: HERE,
};

/** Connections outlast the other contenders' turns, so that none is closed just as it is used again. */
export const KEEP_ALIVE_SECONDS = 600;

/** ContextForge needs 3.12. */
async function interpreter() {
  const otherwise = "name Python 3.12 in WAYBILL_TEST_PYTHON";
  return process.env.WAYBILL_TEST_PYTHON ?? join(await condaPackage("python=3.12", otherwise), "python");
}

/** A command for `startProcess`: a `program` of an environment with `packages`, which is installed on first use. */
export async function pythonCommand({ packages, program = "python", args, env }) {
  const environment = await pypiPackages({ ...packages, ...SHARED }, { python: await interpreter() });
  return {
    program: join(environment, "bin", program),
    args,
    env: { ...SETTINGS, ...env },
  };
}
