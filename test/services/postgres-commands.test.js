import { writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { PostgresDriver } from "../../adapters/node/postgres/driver.ts";
import { readKeyFile } from "../../adapters/node/store/key-file.ts";
import { openRecords } from "../../adapters/node/store/records.ts";
import { generateKeys } from "../../src/auth/keys/keyring.ts";
import { rotateSigningKey } from "../../src/auth/keys/rotation.ts";
import { generateVaultKey } from "../../src/io/vault.ts";
import { NOTHING } from "../store/contract.js";
import { a2aAgent } from "../support/a2a-agent.js";
import { scratchFolder } from "../support/cleanup.js";
import { a2aClient, textOf } from "../support/clients.js";
import { waybill } from "../support/command.js";
import { nodeGateway } from "../support/node-gateway.js";
import { newTask } from "../support/records.js";
import { afterKill, servedStore } from "../support/staging.js";
import { emptyDatabase, sharedStore } from "./support/database.js";
import { sql } from "./support/postgres.js";

const run = (args, options) => waybill(args, options).exit;
const said = (text) => ({ code: 0, stdout: expect.stringContaining(text) });
const refused = (text) => ({ code: 1, stderr: expect.stringContaining(text) });

async function clerk() {
  const { url } = await a2aAgent({
    execute(turn) {
      const [{ text }] = turn.message.parts;
      if (text === "ask") return turn.status("INPUT_REQUIRED", "Which one?");
      turn.artifact(`did ${text}`);
      turn.status("COMPLETED");
    },
  });
  return { agents: { clerk: { a2a: url } } };
}

describe("store copy and store backup", () => {
  test("a copy of a store whose gateway was killed has the tasks that were still staged", async () => {
    const [served, store, task] = [await servedStore(), await emptyDatabase(), newTask()];
    await served.store.write({ ...NOTHING, task });
    const { directory: cwd, staged } = await afterKill(served);
    const { code } = await run(["store", "copy", "sqlite:.waybill/state.db", store], { cwd });
    expect([staged, code, await sql(store, "SELECT id FROM tasks")]).toEqual([1, 0, [{ id: task.id }]]);
  });

  test("a question that was asked on SQLite is answered on PostgreSQL, and in a backup of that", async () => {
    const [settings, store] = [await clerk(), await emptyDatabase()];
    const old = await nodeGateway(settings);
    const client = await a2aClient(old.url);
    const messageId = "odd\0\x01é";
    const [ended, first, second] = [
      await client.send("it", { messageId }),
      await client.send("ask"),
      await client.send("ask"),
    ];
    const cwd = old.directory;
    const copy = () => run(["store", "copy", "sqlite:.waybill/state.db", store], { cwd });
    expect(await copy()).toMatchObject(refused("A gateway is serving"));
    await old.close();
    expect(await copy()).toMatchObject({ ...said("state.db.keys"), stderr: expect.stringMatching(/tasks +3 rows/) });
    expect(await copy()).toMatchObject(refused("not empty"));
    await expect(openRecords({ store }, cwd, await generateKeys())).rejects.toThrow("another WAYBILL_SIGNING_KEY");

    const env = readKeyFile(`${cwd}/.waybill/state.db.keys`);
    const moved = await a2aClient((await nodeGateway({ ...settings, store }, { env })).url);
    expect((await moved.send("it", { messageId })).id).toBe(ended.id);
    expect(textOf(await moved.send("this", { taskId: first.id }))).toBe("did this");

    expect(await run(["store", "backup", "saved.db", "--store", store], { cwd })).toMatchObject(said("environment"));
    const restored = await nodeGateway({ ...settings, store: `sqlite:${cwd}/saved.db` }, { env });
    const back = await a2aClient(restored.url);
    expect((await back.send("it", { messageId })).id).toBe(ended.id);
    expect(textOf(await back.get(first.id))).toBe("did this");
    expect(textOf(await back.send("that", { taskId: second.id }))).toBe("did that");
  });

  test("a copy that arrives altered keeps nothing, and can be run again", async () => {
    const [cwd, target] = [scratchFolder(), await emptyDatabase()];
    const { store } = await openRecords({ store: "sqlite:state.db" }, cwd, {});
    const blobs = ["a", "b", "c"].map((sha256) => ({ sha256, value: `\ufeff${sha256.repeat(3_000_000)}` }));
    const writes = Array.from({ length: 1200 }, (_, n) => ({ ...NOTHING, task: newTask(), blobs: n ? [] : blobs }));
    await Promise.all(writes.map((write) => store.write(write)));
    await store.close();
    await (await PostgresDriver.open(target)).close();
    await sql(
      target,
      `CREATE FUNCTION alter_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.epoch = 7; RETURN NEW; END';
        CREATE TRIGGER altering BEFORE INSERT ON tasks FOR EACH ROW EXECUTE FUNCTION alter_row()`,
    );
    const counts = "SELECT (SELECT COUNT(*) FROM tasks) AS tasks, (SELECT SUM(length(body)) FROM blobs) AS blobs";
    expect(await run(["store", "copy", "state.db", target], { cwd })).toMatchObject(refused("contents differ"));
    expect(await sql(target, counts)).toEqual([{ tasks: "0", blobs: null }]);
    await sql(target, "DROP TRIGGER altering ON tasks");
    expect(await run(["store", "copy", "state.db", target], { cwd })).toMatchObject(said("digest match"));
    expect(await sql(target, counts)).toEqual([{ tasks: "1200", blobs: "9000009" }]);
  });
});

describe("keys", () => {
  const open = (store, env) => openRecords({ store }, ".", env).then((records) => records.store.close());

  test("they must be in the environment", async () => {
    await expect(open(await emptyDatabase(), {})).rejects.toThrow("waybill keys new");
  });

  test("of nodes that start together with different ones, one is let in", async () => {
    const store = await emptyDatabase();
    const starts = await Promise.allSettled([1, 2, 3].map(async () => open(store, await generateKeys())));
    expect(starts.map(({ reason }) => reason?.code).sort()).toEqual(["INVALID_CONFIG", "INVALID_CONFIG", undefined]);
  });

  test("a rotation rolls through, and lost ones are replaced by a command", async () => {
    const { store, env } = await sharedStore();
    const [old, next] = [env.WAYBILL_VAULT_KEY, generateVaultKey()];
    const { key, value } = await rotateSigningKey(env.WAYBILL_SIGNING_KEY);
    const published = { WAYBILL_SIGNING_KEY: `${env.WAYBILL_SIGNING_KEY},${key}`, WAYBILL_VAULT_KEY: `${old},${next}` };
    const rotated = { WAYBILL_SIGNING_KEY: value, WAYBILL_VAULT_KEY: `${next},${old}` };
    for (const keys of [env, published, env, published, rotated, published, rotated]) await open(store, keys);
    await expect(open(store, { ...rotated, WAYBILL_VAULT_KEY: old })).rejects.toThrow("another WAYBILL_VAULT_KEY.");

    const fresh = await generateKeys();
    expect(await run(["keys", "adopt", "--store", store], { env: fresh })).toMatchObject({ code: 0 });
    await open(store, fresh);
  });
});

test("the other commands work on PostgreSQL, or say why not", async () => {
  const { store, env } = await sharedStore();
  const settings = { ...(await clerk()), store };
  const { url, directory: cwd } = await nodeGateway(settings, { env });
  const { id } = await (await a2aClient(url)).send("it");
  writeFileSync(`${cwd}/waybill.json`, JSON.stringify(settings));
  writeFileSync(`${cwd}/trail.json`, await (await fetch(`${url}/trails/${id}`)).text());
  expect(await run(["verify", "trail.json"], { cwd })).toMatchObject({ code: 0 });
  expect(await run(["route", "anything"], { cwd, env })).toMatchObject(said("To clerk"));
  expect(await run(["keys", "rotate"], { cwd })).toMatchObject(said("WAYBILL_SIGNING_KEY=<its present value>"));
  expect(await run(["stdio"], { cwd, env })).toMatchObject(refused("Pass --url"));
});

test.each([
  ["a database that is missing", (url) => `${url}_missing`, "does not exist"],
  ["a server without TLS, where it is required", (url) => `${url}?sslmode=require`, "does not support SSL"],
  ["a malformed URL", (url) => url.replace("@", "#@"), "percent-encoded"],
])("%s stops the start, and the password is not shown", async (_name, spoil, message) => {
  const { store, env } = await sharedStore();
  const password = `x${crypto.randomUUID()}`;
  const url = spoil(Object.assign(new URL(store), { password }).href);
  const result = await run(["serve", "--listen", "0", "--store", url, "--a2a", (await clerk()).agents.clerk.a2a], {
    env,
  });
  expect(result).toMatchObject(refused(message));
  expect(result.stdout + result.stderr).not.toContain(password);
});

test("the password is stripped from what an agent gets", async () => {
  const { store, env } = await sharedStore();
  const password = crypto.randomUUID().replaceAll("-", "x");
  const { url } = await nodeGateway(
    { ...(await clerk()), store: Object.assign(new URL(store), { password }).href },
    { env },
  );
  expect(textOf(await (await a2aClient(url)).send(password))).toMatch(/^did \[stripped:/);
});
