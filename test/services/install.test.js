import { execFile } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { scratchFolder } from "../support/cleanup.js";
import { mcpClient } from "../support/clients.js";
import { ROOT, waybill } from "../support/command.js";

const run = promisify(execFile);

const SOURCES = {
  async "npm pack"(folder) {
    await run("npm", ["pack", "--ignore-scripts", "--pack-destination", folder], { cwd: ROOT });
    return `./${readdirSync(folder).find((file) => file.endsWith(".tgz"))}`;
  },
  "a git URL": () => `git+file://${ROOT}`,
};

test.each(Object.keys(SOURCES))(
  "installed from %s, waybill serve bridges a call",
  { timeout: 400_000 },
  async (source) => {
    const cwd = scratchFolder();
    writeFileSync(`${cwd}/package.json`, "{}");
    await run("npm", ["install", "--prefer-offline", await SOURCES[source](cwd)], { cwd });

    const flags = ["serve", "--listen", "127.0.0.1:0", "--a2a", (await a2aAgent()).url];
    const client = await mcpClient(`${await waybill(flags, { cwd, script: "node_modules/.bin/waybill" }).ready()}/mcp`);
    expect((await client.callTool({ name: "a2a__echo", arguments: { message: "installed" } })).content[0].text).toBe(
      "installed",
    );

    const imports = ["", "/node", "/workers", "/handle"].map((path) => `import "waybill-gateway${path}";`).join("");
    await run(process.execPath, ["--input-type=module", "--eval", imports], { cwd });
  },
);
