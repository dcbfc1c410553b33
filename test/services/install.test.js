import { execFile } from "node:child_process";
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { parseEnv, promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { linksOf, PAGES } from "../docs/pages.js";
import { a2aAgent } from "../support/a2a-agent.js";
import { bundleOf } from "../support/build-worker.js";
import { scratchFolder } from "../support/cleanup.js";
import { a2aClient, mcpClient, textOf } from "../support/clients.js";
import { ROOT, waybill } from "../support/command.js";
import { startWorker } from "../support/worker-runtime.js";

const run = promisify(execFile);

const { name, exports, devDependencies } = JSON.parse(readFileSync(`${ROOT}package.json`, "utf8"));

// npm builds and packs what it gets from git, so this covers a tarball too.
describe("installed from a git URL", () => {
  const cwd = scratchFolder();
  const install = (what) => run("npm", ["install", "--prefer-offline", what], { cwd });

  beforeAll(async () => {
    writeFileSync(`${cwd}/package.json`, "{}");
    await install(`git+file://${ROOT}`);
  }, 400_000);

  test("waybill serve bridges a call", { timeout: 120_000 }, async () => {
    const flags = ["serve", "--listen", "127.0.0.1:0", "--a2a", (await a2aAgent()).url];
    const client = await mcpClient(`${await waybill(flags, { cwd, script: "node_modules/.bin/waybill" }).ready()}/mcp`);
    expect((await client.callTool({ name: "a2a__echo", arguments: { message: "installed" } })).content[0].text).toBe(
      "installed",
    );

    const imports = ["", "/node", "/workers", "/handle"].map((path) => `import "waybill-gateway${path}";`).join("");
    await run(process.execPath, ["--input-type=module", "--eval", imports], { cwd });
  });

  test("the manual is there, with all that the README links to, and all but source code that its pages do", () => {
    const targetsOf = (page) => linksOf(page).map(({ target }) => target);
    const links = [
      ...targetsOf("README.md"),
      ...PAGES.flatMap(targetsOf).filter((path) => !/^(adapters|protocol|src|test)\//.test(path)),
    ];
    expect([...new Set(links)].filter((path) => !existsSync(`${cwd}/node_modules/${name}/${path}`))).toEqual([]);
  });

  test("init --workers makes a project that Wrangler builds, and whose Worker serves", {
    timeout: 120_000,
  }, async () => {
    const init = await waybill(["init", "--workers", "--yes"], { cwd, script: "node_modules/.bin/waybill" }).exit;
    expect(init).toMatchObject({ code: 0, stderr: "" });
    const config = readFileSync(`${cwd}/waybill.yaml`, "utf8");
    writeFileSync(`${cwd}/waybill.yaml`, config.replace("{ pool: [] }", `{ a2a: "${(await a2aAgent()).url}" }`));

    const vars = parseEnv(readFileSync(`${cwd}/.env`, "utf8"));
    const { url } = await startWorker({ bundle: await bundleOf(cwd, scratchFolder()), vars });
    expect(textOf(await (await a2aClient(url, { key: vars.WAYBILL_KEY })).send("deployed"))).toBe("deployed");
    expect((await fetch(`${url}/mcp`, { method: "POST" })).status).toBe(401);
  });

  test("another project can link to it, although it has no source to build", async () => {
    await expect(run("npm", ["run", "prepare"], { cwd: `${cwd}/node_modules/${name}` })).resolves.toBeDefined();
  });

  test("a strict TypeScript program that uses every export compiles", { timeout: 400_000 }, async () => {
    cpSync(`${ROOT}test/services/typed`, cwd, { recursive: true });
    const program = readFileSync(`${cwd}/program.mts`, "utf8");
    for (const entry of Object.keys(exports)) expect(program).toContain(`from "${name}${entry.slice(1)}"`);

    await install(`@types/node@${devDependencies["@types/node"]}`);
    const { stdout, code = 0 } = await run(`${ROOT}node_modules/.bin/tsc`, [], { cwd }).catch((failure) => failure);
    expect({ stdout, code }).toEqual({ stdout: "", code: 0 });
  });
});
