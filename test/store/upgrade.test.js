import { readFileSync } from "node:fs";
import { CompactSign, generateKeyPair } from "jose";
import { expect, test } from "vitest";
import { SqliteDriver } from "../../adapters/node/store/sqlite.ts";
import { shortHash } from "../../protocol/encoding.ts";
import { generateKeys } from "../../src/auth/keys/keyring.ts";
import { Vault } from "../../src/io/vault.ts";
import { a2aAgent } from "../support/a2a-agent.js";
import { scratchFolder } from "../support/cleanup.js";
import { a2aClient, rpc, textOf } from "../support/clients.js";
import { nodeGateway } from "../support/node-gateway.js";
import { eventually, stateOf } from "../support/tool-tasks.js";

/** The tables and rows that the first release wrote, with `<names>` for its secrets and for its agent's ids. */
const VERSION_1 = readFileSync(new URL("fixtures/version-1.json", import.meta.url), "utf8");

/** Writes the fixture as a database, moved to the present, and gives its tasks. */
async function restore(path, values) {
  const age = Date.now() - JSON.parse(VERSION_1).writtenAt;
  const { schema, rows } = JSON.parse(VERSION_1, (key, value) => {
    if (key === "timestamp") return new Date(Date.parse(value) + age).toISOString();
    if (typeof value === "number" && value > 1e12) return value + age;
    return values.get(value) ?? value;
  });
  const insertion = (table, row) => ({
    sql: `INSERT INTO ${table} (${Object.keys(row)}) VALUES (${Object.keys(row).fill("?")})`,
    params: Object.values(row).map((value) => (value instanceof Object ? JSON.stringify(value) : value)),
  });
  const driver = new SqliteDriver(path);
  await driver.batch([
    ...schema.map((sql) => ({ sql })),
    ...Object.entries(rows).flatMap(([table, all]) => all.map((row) => insertion(table, row))),
  ]);
  await driver.close();
  return rows.tasks;
}

test("a store of the first release opens whole, answers and resumes", async () => {
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  const agent = await a2aAgent({
    streaming: true,
    async execute(turn) {
      const [{ text }] = turn.message.parts;
      if (text === "waiting") return turn.status("INPUT_REQUIRED", "Which one?");
      if (text === "running") {
        turn.status("WORKING");
        turn.artifact("half");
        await finished;
      }
      turn.artifact(`all of ${text}`);
      turn.status("COMPLETED");
    },
  });
  const direct = await a2aClient(agent.url);
  const asking = await direct.send("waiting");
  const working = await direct.send("running", { configuration: { returnImmediately: true } });

  const [directory, env] = [scratchFolder(), await generateKeys()];
  const { privateKey } = await generateKeyPair("EdDSA");
  const handle = await new CompactSign(Buffer.from("{}")).setProtectedHeader({ alg: "EdDSA" }).sign(privateKey);
  const { state, timestamp, message } = asking.status;
  const digest = shortHash(JSON.stringify([message.messageId, ["Which one?"]]));
  const question = { state, timestamp, digest, isAnonymous: false };
  const [ended, waiting, running] = await restore(
    `${directory}/.waybill/state.db`,
    new Map([
      ["<handle>", handle],
      ["<locked question>", await new Vault(env.WAYBILL_VAULT_KEY).lock(question)],
      ["<waiting task>", asking.id],
      ["<waiting context>", asking.contextId],
      ["<running task>", working.id],
      ["<running context>", working.contextId],
    ]),
  );
  const { url } = await nodeGateway({ agents: { clerk: { a2a: agent.url } } }, { directory, env });
  const client = await a2aClient(url);
  const list = async (params) => {
    const { result } = await rpc(`${url}/a2a`, "ListTasks", params, { "a2a-version": "1.0" });
    return [result.totalSize, ...result.tasks.map(({ id }) => id).sort()];
  };

  expect(await list({})).toEqual([3, ended.id, waiting.id, running.id]);
  expect(await list({ status: "TASK_STATE_COMPLETED" })).toEqual([1, ended.id]);
  expect(textOf(await client.get(ended.id))).toBe("done");
  expect((await client.send("ended", { messageId: ended.message_id })).id).toBe(ended.id);
  expect(await (await fetch(`${url}/trails/${ended.id}`)).json()).toMatchObject({
    handoffs: [{ handle, agent: "clerk", outcome: "TASK_STATE_COMPLETED" }],
  });
  expect(textOf(await client.get(running.id))).toBe("half");

  expect(textOf(await client.send("that one", { taskId: waiting.id }))).toBe("all of that one");
  finish();
  await eventually(async () => expect(stateOf(await client.get(running.id))).toBe("completed"));
  expect(textOf(await client.get(running.id))).toBe("all of running");
  expect(await list({ status: "TASK_STATE_COMPLETED" })).toEqual([3, ended.id, waiting.id, running.id]);
  expect(agent.messages.map(({ taskId }) => taskId)).toEqual([asking.id, working.id, asking.id]);
});
