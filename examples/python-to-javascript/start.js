// A Python agent hands a task to a JavaScript agent, and `waybill verify` proves the exchange. It fails if anything goes otherwise.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { pythonFor } from "../support/python.js";
import { COMMAND, freePort, serve } from "../support/serve.js";
import { refunds, startBilling } from "./billing.js";

const here = (path) => new URL(path, import.meta.url);
const run = promisify(execFile);
const python = pythonFor(here("requirements.txt"));

const folder = mkdtempSync(join(tmpdir(), "audit-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

const pair = generateKeyPairSync("ed25519");
const [key, publicKey] = [pair.privateKey, pair.publicKey].map((half) => half.export({ format: "jwk" }));
writeFileSync(join(folder, "billing.jwks"), JSON.stringify({ keys: [publicKey] }));

const [PORT, WAYBILL_KEY] = [await freePort(), crypto.randomUUID()];
const BILLING_URL = await startBilling({ gatewayUrl: `http://127.0.0.1:${PORT}`, key });
const gateway = await serve(here("waybill.yaml"), { PORT, WAYBILL_KEY, BILLING_URL, BILLING_PUBLIC_KEY: publicKey.x });

async function save(path, file) {
  const response = await fetch(gateway.url + path, { headers: { authorization: `Bearer ${WAYBILL_KEY}` } });
  writeFileSync(join(folder, file), await response.text());
}

try {
  const request = "Please refund order 1042.";
  const quiet = { PYDANTIC_AI_NO_BANNER: "1", PYDANTIC_AI_NO_VERSION_CHECK: "1" };
  const env = { ...process.env, ...quiet, WAYBILL_URL: gateway.url, WAYBILL_KEY };
  const { stdout } = await run(python, [fileURLToPath(here("desk.py")), request, "yes"], { env });
  console.log(`> ${request}\n${stdout}`);

  assert.match(stdout, /billing asked: Refund order 1042 in full\?/);
  assert.match(stdout, /desk answered: Billing says: Order 1042 is refunded\./);
  assert.deepEqual(
    refunds.map(({ order, claims }) => [order, claims.sub]),
    [["1042", "desk"]],
  );
  await save(`/trails/${refunds[0].claims.task}`, "trail.json");
  await save("/.well-known/jwks.json", "gateway.jwks");
} finally {
  await gateway.stop();
}

const command = [COMMAND, "verify", "trail.json", "--jwks", "gateway.jwks", "--jwks", "billing.jwks"];
const verify = async (...flags) => (await run(process.execPath, [...command, ...flags], { cwd: folder })).stdout;
console.log(await verify());
assert.equal(JSON.parse(await verify("--json")).isProved, true);
console.log("✓ the request, the question, the answer and the result are proved, with the gateway stopped");
