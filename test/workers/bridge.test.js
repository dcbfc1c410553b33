import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Miniflare } from "miniflare";
import { expect, test } from "vitest";
import { unstable_readConfig } from "wrangler";
import { verifyHandle } from "../../protocol/handle/index.ts";
import { generateKeys } from "../../src/keys/keyring.ts";
import { a2aAgent } from "../support/a2a-agent.js";
import { later, scratchFolder } from "../support/cleanup.js";
import { a2aClient, ERAS, mcpClient, textOf } from "../support/clients.js";
import { ROOT } from "../support/command.js";
import { mcpServer } from "../support/mcp-server.js";
import { fakeKey } from "../support/secrets.js";

test("the bundle that wrangler.toml builds bridges calls under workerd", { timeout: 90_000 }, async () => {
  const out = scratchFolder();
  await promisify(execFile)("npx", ["wrangler", "deploy", "--dry-run", "--outdir", out], { cwd: ROOT });
  const [agent, server, key] = [await a2aAgent(), await mcpServer(), fakeKey()];
  const config = {
    agents: { agent: { a2a: agent.url }, tools: { mcp: server.url } },
    callers: { me: { key: "${KEY}", allow: ["*"] } },
  };
  const worker = new Miniflare({
    cf: false,
    modules: [{ type: "ESModule", path: `${out}/index.js` }],
    modulesRoot: out,
    compatibilityDate: unstable_readConfig({ config: `${ROOT}wrangler.toml` }).compatibility_date,
    durableObjects: { WAYBILL: { className: "WaybillObject", useSQLite: true } },
    bindings: { WAYBILL_CONFIG: JSON.stringify(config), KEY: key, ...(await generateKeys()) },
  });
  later(() => worker.dispose());
  const url = (await worker.ready).origin;

  for (const era of ERAS) {
    const client = await mcpClient(`${url}/mcp`, { era, key });
    expect((await client.listTools()).tools).toHaveLength(10);
    expect((await client.callTool({ name: "agent__echo", arguments: { message: era } })).content[0].text).toBe(era);
  }
  const task = await (await a2aClient(url, { key })).send([{ data: { a: 1, b: 2 } }], { skill: "tools__add" });
  expect(textOf(task)).toBe("3");
  const options = { jwks: `${url}/.well-known/jwks.json`, audience: agent.url, issuer: url };
  expect((await verifyHandle(agent.messages[0].metadata["waybill/handle"], options)).sub).toBe("me");
});
