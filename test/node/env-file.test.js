import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { formatKeys } from "../../adapters/node/store/key-file.ts";
import { generateKeys } from "../../src/auth/keys/keyring.ts";
import { a2aAgent } from "../support/a2a-agent.js";
import { adminOf } from "../support/admin.js";
import { scratchFolder } from "../support/cleanup.js";
import { waybill } from "../support/command.js";
import { mcpServer } from "../support/mcp-server.js";
import { fakeKey } from "../support/secrets.js";

const PATIENT = { timeout: 15_000 };

test(".env gives addresses as people copy them and our keys, is read again, and stays from a child", async () => {
  const [agent, server] = [await a2aAgent(), await mcpServer()];
  const [cwd, first, second] = [scratchFolder(), fakeKey(), fakeKey()];
  const keys = formatKeys(await generateKeys());
  const save = (key) =>
    writeFileSync(`${cwd}/.env`, `${keys}OPS_KEY=${key}\nAGENT=${agent.url}\nSERVER=${server.url}\nNAMED=a\nLANG=b\n`);
  const tell = "fs.writeFileSync('draft', JSON.stringify(process.env)); fs.renameSync('draft', 'seen.json')";
  const settings = {
    listen: "127.0.0.1:0",
    callers: { ops: { key: "${OPS_KEY}", admin: true } },
    agents: {
      slash: { a2a: "${AGENT}/" },
      card: { a2a: "${AGENT}/.well-known/agent-card.json" },
      tools: { mcp: "${SERVER}/" },
      child: { command: process.execPath, args: ["-e", tell], env: { GIVEN: "${NAMED}" } },
    },
  };
  writeFileSync(`${cwd}/waybill.json`, JSON.stringify(settings));
  save(first);
  const url = await waybill(["serve"], { cwd }).ready();

  const states = async () => (await adminOf(url, first)("GET", "/agents")).body.agents.map(({ state }) => state);
  await expect.poll(states, PATIENT).toEqual(["up", "up", "up", "down"]);
  expect(existsSync(`${cwd}/.waybill/state.db.keys`)).toBe(false);
  const seen = JSON.parse(readFileSync(`${cwd}/seen.json`, "utf8"));
  expect(seen.GIVEN).toBe("a");
  expect(Object.keys(seen).filter((name) => /KEY|NAMED|LANG/.test(name))).toEqual([]);

  save(second);
  await expect.poll(async () => (await adminOf(url, second)("GET", "/agents")).status, PATIENT).toBe(200);
});
