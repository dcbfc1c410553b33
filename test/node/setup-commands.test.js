import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { clientFiles } from "../../adapters/node/client-files.ts";
import { Secrets } from "../../adapters/node/commands/setup/secrets.ts";
import { loadConfig } from "../../adapters/node/config-source.ts";
import { program } from "../../adapters/node/program.ts";
import { readConfig } from "../../src/config/file/read.ts";
import { replaceVariables } from "../../src/config/file/variables.ts";
import { scratchFolder } from "../support/cleanup.js";
import { waybill } from "../support/command.js";
import { gateway } from "../support/gateway.js";
import { mcpServer, stdioServer } from "../support/mcp-server.js";
import { modelStandIn } from "../support/model-server.js";
import { fakeGitHubToken, fakeKey, randomText } from "../support/secrets.js";

function folderWith(files) {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content));
  }
  return folder;
}
const read = (...path) => readFileSync(join(...path), "utf8");

test("init writes a file that passes check and names its schema, and replaces it only by force", async () => {
  const options = { cwd: scratchFolder(), env: { HOME: scratchFolder() } };
  expect(await waybill(["init"], options).exit).toMatchObject({ code: 0, stdout: expect.stringContaining("Next:") });
  const [, schema] = /\$schema=(.*)/.exec(read(options.cwd, "waybill.yaml"));
  expect(JSON.parse(read(options.cwd, schema)).properties).toHaveProperty("agents");
  const [checked, again] = await Promise.all([waybill(["check"], options).exit, waybill(["init"], options).exit]);
  expect([checked.code, existsSync(join(options.cwd, ".waybill/state.db"))]).toEqual([0, false]);
  expect(again).toMatchObject({ code: 2, stderr: expect.stringContaining("--force") });
});

test("init puts no secret in a .env that git tracks", async () => {
  const settings = { mcpServers: { one: { command: "one", env: { TOKEN: fakeGitHubToken() } } } };
  const cwd = folderWith({ ".env": "A=1\n", "client.json": settings });
  for (const args of [
    ["init", "-q"],
    ["add", ".env"],
  ])
    execFileSync("git", args, { cwd });
  const { code, stderr } = await waybill(["init", "--from", "client.json"], { cwd }).exit;
  expect([code, read(cwd, ".env"), existsSync(join(cwd, "waybill.yaml"))]).toEqual([2, "A=1\n", false]);
  expect(stderr).toContain("git rm --cached .env");
});

test.each([
  ["wrangler.jsonc", "{}"],
  [".env", "STRIPE_KEY=1"],
  ["package.json", { scripts: { deploy: "./ship.sh" } }],
])("init --workers leaves alone a project that has its own %s", async (name, content) => {
  const cwd = folderWith({ [name]: content });
  const { code, stderr } = await waybill(["init", "--workers", "--force"], { cwd, env: { HOME: scratchFolder() } })
    .exit;
  expect([code, readdirSync(cwd)]).toEqual([2, [name]]);
  expect(stderr).toContain("another project's");
});

test("init --workers keeps its keys when it is run again", async () => {
  const options = { cwd: scratchFolder(), env: { HOME: scratchFolder() } };
  await waybill(["init", "--workers"], options).exit;
  const keys = read(options.cwd, ".env");
  expect(keys).toContain("WAYBILL_VAULT_KEY=");
  expect((await waybill(["init", "--workers", "--force"], options).exit).code).toBe(0);
  expect(read(options.cwd, ".env")).toBe(keys);
});

test("init moves secrets to a private .env, from which they come back as they were", async () => {
  const [token, odd, short] = [fakeGitHubToken(), `${randomText(6)}'"\\n\n# $HOME`, randomText(6, "abcdefg")];
  const server = {
    command: "unused",
    args: ["--api-key", short, `--password=${short}`, `postgres://app:${short}@db.invalid/app`, "./docs"],
    env: { GITHUB_TOKEN: token, ODD: odd, MODE: "fast" },
  };
  const remote = { url: `https://mcp.invalid/mcp?k=${short}`, headers: { Authorization: `Bearer ${short}` } };
  const cwd = folderWith({
    "client.json": { mcpServers: { "Git Hub": server, remote, broken: { comand: "x" } } },
    ".env": "OTHER=1",
    "waybill.yaml": "old",
  });
  const { stdout } = await waybill(["init", "--from", "client.json", "--force", "--json"], { cwd }).exit;
  expect(JSON.parse(stdout)).toMatchObject({
    agents: ["Git-Hub", "remote"],
    notes: [expect.stringMatching(/^broken/)],
  });
  const yaml = read(cwd, "waybill.yaml");
  for (const secret of [token, odd.slice(0, 6), short]) expect(yaml + stdout).not.toContain(secret);
  expect(yaml).toContain("MODE: fast");
  expect([statSync(join(cwd, ".env")).mode & 0o777, read(cwd, ".env").split("\n")[0]]).toEqual([0o600, "OTHER=1"]);
  const { agents } = loadConfig({ config: join(cwd, "waybill.yaml") }).config;
  expect([...agents.values()]).toMatchObject([server, { mcp: remote.url, headers: remote.headers }]);
});

test("moving secrets to variables changes no value", () => {
  const pieces = fc.constantFrom("--token", "=", ": ", "Bearer ", "a1".repeat(9), "x://u:p@h", "$", "$${", "}", "\n");
  const word = fc.array(pieces, { maxLength: 5 }).map((all) => all.join(""));
  const agents = fc.record({ args: fc.array(word), env: fc.dictionary(fc.constantFrom("A", "KEY"), word) });
  const property = fc.property(agents, (agent) => {
    const secrets = new Secrets(() => undefined);
    const fill = ({ name, whole }) => secrets.moved.get(name) ?? whole;
    const meaning = (settings) => replaceVariables(settings, { fill, escaped: "${" });
    expect(meaning(secrets.withdrawFrom("a", agent))).toEqual(meaning(agent));
  });
  fc.assert(property, { seed: 11, numRuns: 300 });
});

test("a secret that is a variable's default moves, and the variable still comes first", () => {
  const secret = randomText(6, "abcdefg");
  const env = { A: `\${API_KEY:-${secret}}`, TOKEN: `\${T:-${secret}}`, PORT: "${PORT:-80}", B: "${KEY:-$KEY}" };
  const agent = { command: "run", args: [`db://app:\${P:-${secret}}@db.invalid`, "--token", `\${T:-${secret}}`], env };
  const secrets = new Secrets(() => undefined);
  const text = JSON.stringify({ agents: { a: secrets.withdrawFrom("a", agent) } });
  expect(text).not.toContain(secret);
  expect(JSON.parse(text).agents.a.env).toMatchObject({ PORT: env.PORT, B: env.B });
  const agentsOf = (text, env) => readConfig(text, { source: "waybill.json", env }).agents;
  for (const set of [{}, { API_KEY: "mine", T: "", P: "other" }]) {
    const before = agentsOf(JSON.stringify({ agents: { a: agent } }), set);
    expect(agentsOf(text, { ...Object.fromEntries(secrets.moved), ...set })).toEqual(before);
  }
});

test("init follows a project's switches for the user's servers", async () => {
  const HOME = folderWith({
    ".codex/config.toml": '[mcp_servers.a]\ncommand = "a"\n[mcp_servers.off1]\ncommand = "off"',
    ".config/opencode/opencode.json": { mcp: { off2: { type: "local", command: ["off"] } } },
    ".cursor/mcp.json": { mcpServers: { off3: { command: "off" } } },
    ".gemini/settings.json": { mcpServers: { off4: { command: "off" } } },
  });
  const cwd = folderWith({
    ".codex/config.toml": "[mcp_servers.off1]\nenabled = false",
    "opencode.json": { mcp: { off2: { enabled: false } } },
    ".cursor/mcp.json": { mcpServers: { off3: { command: "off", disabled: true } } },
    ".gemini/settings.json": { mcp: { excluded: ["off4"] } },
  });
  const { stdout } = await waybill(["init", "--yes", "--json"], { cwd, env: { HOME } }).exit;
  expect(JSON.parse(stdout).agents).toEqual(["a"]);
});

test("init finds the clients' settings, and with --yes takes them all", async () => {
  const HOME = folderWith({ ".cursor/mcp.json": { mcpServers: { home: { command: "unused" } } } });
  const cwd = folderWith({ ".vscode/mcp.json": { servers: { here: { command: "unused" } } } });
  const { stdout } = await waybill(["init", "--yes", "--json"], { cwd, env: { HOME } }).exit;
  expect(JSON.parse(stdout).agents).toEqual(["here", "home"]);
});

test.each([
  ["darwin", {}, "/home/Library/Application Support"],
  ["win32", { APPDATA: "/roaming" }, "/roaming"],
  ["linux", {}, "/home/.config"],
])("on %s, the desktop clients are sought in the applications' folder", (platform, env, folder) => {
  expect(clientFiles("/project", { platform, env, home: "/home" }).map(({ file }) => file)).toEqual(
    expect.arrayContaining([`${folder}/Claude/claude_desktop_config.json`, `${folder}/Code/User/mcp.json`]),
  );
});

test("check says what to mend, beside a gateway that holds the store", async () => {
  const [tools, gone, model] = [await mcpServer(), await mcpServer(), await modelStandIn(["OK"], { key: fakeKey() })];
  await gone.close();
  const { directory: cwd } = await gateway({ agents: { tools: { mcp: tools.url } } });
  const settings = {
    agents: {
      tools: { mcp: tools.url },
      child: stdioServer(),
      gone: { mcp: gone.url },
      missing: { command: join(cwd, "no-such-program") },
      team: { pipeline: ["tools/echo", "tools/ad"] },
      writer: { model: [model.endpoint, { ...model.endpoint, key: fakeKey() }] },
    },
    callers: { app: { key: fakeKey(), allow: ["tools/*", "tools/ecko", "gone/any"] } },
  };
  writeFileSync(join(cwd, "waybill.json"), JSON.stringify(settings));
  const { code, stdout } = await waybill(["check", "--json"], { cwd }).exit;
  const at = (level) => JSON.parse(stdout).findings.filter((finding) => finding.level === level);
  expect(Object.fromEntries(at("problem").map(({ subject, message }) => [subject, message]))).toEqual({
    "agents.gone": expect.stringContaining("Check that it runs at"),
    "agents.missing": expect.stringContaining("Check its command"),
    "agents.writer.model": expect.stringContaining("Check its key."),
    "agents.team.pipeline.1": "tools has no skill ad. Did you mean add?",
    "callers.app.allow.1": expect.stringMatching(/matches nothing.*echo\?/),
  });
  expect(at("ok").map(({ subject }) => subject)).toEqual(expect.arrayContaining(["store", "agents.child"]));
  expect([code, model.chats.length]).toEqual([1, 1]);
});

test.each([
  ["agents:\n  a: { pol: [] }\n", /problem +configuration +waybill.yaml:2/],
  [
    "store: sqlite:waybill.yaml/state.db\nagents:\n  a: { pool: [] }\n",
    /problem +store .*is no folder[\s\S]*agents\.a/,
  ],
])("check fails %j", async (text, finding) => {
  const { exit } = waybill(["check"], { cwd: folderWith({ "waybill.yaml": text }) });
  expect(await exit).toMatchObject({ code: 1, stdout: expect.stringMatching(finding) });
});

test("every command's help has an example and its exit codes, and all but the two that serve take --json", () => {
  const leaves = (command) => (command.commands.length > 0 ? command.commands.flatMap(leaves) : [command]);
  for (const command of leaves(program)) {
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help).toMatch(new RegExp(`Examples:\\n.*waybill .*${command.name()}[\\s\\S]*Exit codes:\\n +0 `));
    if (!["serve", "stdio"].includes(command.name())) expect(help).toContain("--json");
  }
});
