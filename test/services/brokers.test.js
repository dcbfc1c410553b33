import { writeFileSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { openBroker } from "../../adapters/node/brokers/open.ts";
import { PostgresDriver } from "../../adapters/node/postgres/driver.ts";
import { IN_MEMORY, SqliteDriver } from "../../adapters/node/store/sqlite.ts";
import { SqlInbox } from "../../adapters/sql/inbox/inbox.ts";
import { migrate } from "../../adapters/sql/migrations.ts";
import { verifyHandle } from "../../protocol/handle/index.ts";
import { brokerSetting } from "../../src/config/kinds/broker.ts";
import { brokerTransport } from "../../src/kinds/inbox/transport.ts";
import { inboxContract, sharedInboxContract, transportContract } from "../store/inbox-contract.js";
import { outboxContract } from "../store/inbox-outbox-contract.js";
import { later, scratchFolder } from "../support/cleanup.js";
import { textOf } from "../support/clients.js";
import { waybill } from "../support/command.js";
import { closedPort } from "../support/http.js";
import { inboxCaller, plainWorker } from "../support/inbox.js";
import { nodeGateway } from "../support/node-gateway.js";
import { fakeKey } from "../support/secrets.js";
import { eventually } from "../support/tool-tasks.js";
import { check, gatewayOn, newName, outageContract, shows, textsOf, topicOf } from "./support/brokers.js";
import { emptyDatabase, sharedStore } from "./support/database.js";
import { startKafka } from "./support/kafka.js";
import { certificates, messageOf, startRedis } from "./support/redis.js";

const [redis, kafka, database] = await Promise.all([startRedis(), startKafka(), emptyDatabase()]);
const nodes = await Promise.all([1, 2, 3].map(() => PostgresDriver.open(database)));
later(() => Promise.all(nodes.map((driver) => driver.close())));
const sqlite = new SqliteDriver(IN_MEMORY);
await migrate(sqlite);

/** One gateway's end of an inbox. Its vault is a stand-in, in which loads are plain JSON. */
function transportOn(broker, driver, agent) {
  const store = new SqlInbox(driver, agent);
  const vault = { unlock: async (load) => JSON.parse(load) };
  const setting = brokerSetting.parse(broker.url);
  const transport = brokerTransport(store, { agent, setting, openBroker, outbox: store.outbox(), vault, log() {} });
  later(transport.close);
  async function send(handle = "sealed") {
    const [id, deadline] = [crypto.randomUUID(), Date.now() + 600_000];
    await store.reserve(
      {
        id,
        task: id,
        owner: "owner",
        rank: 0,
        headStart: 0,
        deliveries: 1,
        deadline,
        payload: JSON.stringify({ handle }),
      },
      10_000,
    );
    await transport.publish(id);
    return id;
  }
  return { store, transport, send, lock: JSON.stringify, read: () => broker.read(topicOf(agent)) };
}

const carries = ({ read }, ids) =>
  eventually(async () => expect((await read()).map(({ jti }) => jti).sort()).toEqual(ids.toSorted()));

describe.each([
  ["Redis", redis],
  ["Kafka", kafka],
])("on %s", (_name, broker) => {
  transportContract(async () => transportOn(broker, sqlite, newName()));

  test("a worker reads a handle with its own client and claims that one, once", async () => {
    const { agent, gateway, caller, worker, read, holds } = await gatewayOn(broker, { skills: ["svg"] });
    await caller.start("first");
    const task = await caller.start("second", { metadata: { "waybill/skill": "svg" } });
    await holds("first", "second");
    const { jti, handle, ...rest } = (await read()).find((message) => textsOf([message])[0] === "second");
    expect(rest).toEqual({ skill: "svg", delivery: "1" });
    const jwks = await (await fetch(`${gateway.url}/.well-known/jwks.json`)).json();
    expect(await verifyHandle(handle, { jwks, audience: agent })).toMatchObject({ jti, task: task.id });

    const claims = await Promise.all([worker.look({ jti }), worker.look({ jti })]);
    expect(claims.map(({ status }) => status).sort()).toEqual([200, 204]);
    await worker.report(
      claims.find(({ lease }) => lease),
      "completed",
      "drawn",
    );
    expect(textOf(await caller.reaches(task, "completed"))).toBe("drawn");
    expect(textsOf([await worker.look()])).toEqual(["first"]);
  });

  test("the built command finds the driver, and publishes", async () => {
    const [agent, cwd] = [newName(), scratchFolder()];
    const agents = { [agent]: { inbox: { transport: broker.url } } };
    writeFileSync(`${cwd}/waybill.yaml`, JSON.stringify({ listen: "127.0.0.1:0", agents }));
    await inboxCaller(await waybill(["serve"], { cwd }).ready(), agent).start("work");
    await eventually(async () => expect(textsOf(await broker.read(topicOf(agent)))).toEqual(["work"]));
  });

  test("check finds the broker in order, though it has never had this inbox", async () => {
    expect(await check(broker.url)).toEqual({ code: 0, level: "ok", message: "inbox, 1 skill; its broker answers." });
  });

  test("a handle is published again when its lease runs out, and not when the gateway restarts", async () => {
    const { caller, worker, read, holds, restart } = await gatewayOn(broker, { lease: "50ms" });
    await caller.start("work");
    await holds("work");
    await worker.look();
    await holds("work", "work");
    expect((await read()).map(({ delivery }) => delivery).sort()).toEqual(["1", "2"]);
    // Once the next is there, the one before it is on record.
    const next = await caller.start("next");
    await holds("work", "work", "next");
    await caller.cancel(next);
    await restart();
    await caller.start("last");
    await holds("work", "work", "next", "last");
  });

  test("three gateways on PostgreSQL publish each handle once, the largest too, and carry on for each other", async () => {
    const agent = newName();
    const ends = nodes.map((driver) => transportOn(broker, driver, agent));
    const sends = ends.flatMap(({ send }) => Array.from({ length: 10 }, () => send("x".repeat(65_536))));
    const ids = await Promise.all(sends);
    for (const { transport } of ends) {
      ids.push(await ends[0].send());
      await carries(ends[0], ids);
      await eventually(async () =>
        expect((await ends[0].store.outbox().unpublished(1, { wait: 0 })).items).toEqual([]),
      );
      await transport.close();
    }
  });
});

describe("an outage of Redis", async () => outageContract(await startRedis()));

describe("a Redis stream", () => {
  test("is filled again after FLUSHALL, for a consumer group that a worker makes anew", async () => {
    const { agent, caller, holds } = await gatewayOn(redis);
    await caller.start("before");
    await holds("before");
    await redis.cli("FLUSHALL");
    await redis.cli("XGROUP", "CREATE", topicOf(agent), "workers", "0", "MKSTREAM");
    await caller.start("after");
    await holds("before", "after");
    const [[, entries]] = await redis.cli("XREADGROUP", "GROUP", "workers", "me", "STREAMS", topicOf(agent), ">");
    expect(textsOf(entries.map(messageOf))).toEqual(["after", "before"]);
  });

  test("that comes back from an old snapshot gets only what it lacks", async () => {
    const own = await startRedis();
    const end = transportOn(own, sqlite, newName());
    const ids = [await end.send()];
    await carries(end, ids);
    await own.cli("SAVE");
    ids.push(await end.send());
    await carries(end, ids);
    await own.stop();
    await own.start();
    await carries(end, ids);
  });

  test("stays bounded, and keeps a handle that waits while others pass it", async () => {
    const end = transportOn(redis, sqlite, newName());
    const waiting = await end.send();
    for (let round = 0; round < 30; round++) {
      const ids = await Promise.all(Array.from({ length: 50 }, () => end.send()));
      await eventually(async () => expect((await end.store.outbox().unpublished(1, { wait: 0 })).items).toEqual([]));
      await Promise.all(ids.map((id) => end.store.withdraw(id)));
    }
    await eventually(async () => expect((await end.read()).filter(({ jti }) => jti === waiting)).toHaveLength(1));
    expect((await end.read()).length).toBeLessThanOrEqual(1000 + 2 * 51);
  });

  test("gives way to the broker that the settings name next", async () => {
    const { agent, caller, holds, restart } = await gatewayOn(redis);
    await caller.start("moving");
    await holds("moving");
    await restart({ transport: { url: kafka.url, prefix: "moved." } });
    await eventually(async () => expect(textsOf(await kafka.read(`moved.${agent}`))).toEqual(["moving"]));
  });
});

describe("Redis with TLS, client certificates and logins", async () => {
  const [{ files, pem }, foreign] = await Promise.all([certificates(), certificates()]);
  const [root, password, wrong] = [fakeKey(), `${fakeKey()}@/%`, fakeKey()];
  const secured = await startRedis({
    settings: (port) => [
      ...["--port", 0, "--tls-port", port, "--tls-ca-cert-file", files.ca],
      ...["--tls-cert-file", files.cert, "--tls-key-file", files.key, "--requirepass", root],
      ...["--user", "waybill", "on", `>${password}`, "~waybill.inbox.*"],
      ...["+xadd", "+xtrim", "+xinfo|stream", "+multi", "+exec"],
    ],
    cliArgs: ["--tls", "--cacert", files.ca, "--cert", files.cert, "--key", files.key, "--pass", root],
  });
  const url = (login) => `rediss://${login}@127.0.0.1:${secured.port}`;
  const user = url(`waybill:${encodeURIComponent(password)}`);

  test.each([
    ["a password", { url: url(`:${root}`), tls: pem }, root],
    ["an ACL user", { url: user, tls: pem }, password],
  ])("%s lets us publish, and is stripped from a request", async (_name, transport, secret) => {
    const { caller, holds, read } = await gatewayOn(secured, { transport });
    await caller.start(`say ${secret}`);
    await holds(expect.stringMatching(/^say \[stripped:/));
    expect(textsOf(await read())[0]).not.toContain(secret);
  });

  test.each([
    ["a wrong password", { url: url(`waybill:${wrong}`), tls: pem }, /WRONGPASS/],
    ["a stream that the user may not write", { url: user, tls: pem, prefix: "other." }, /NOPERM/],
    ["a server of another authority", { url: user, tls: { ...pem, ca: foreign.pem.ca } }, /certificate/],
    ["a missing client certificate", { url: user, tls: { ca: pem.ca } }, /can't be published/],
  ])("%s is logged, without a secret", async (_name, transport, cause) => {
    const { gateway, caller, read, logged, shows } = await gatewayOn(secured, { transport });
    await caller.start("work");
    await logged(cause);
    await shows({ state: "degraded", problem: expect.stringMatching(cause) });
    expect(await read()).toEqual([]);
    for (const secret of [password.slice(0, 20), wrong]) expect(JSON.stringify(gateway.logs)).not.toContain(secret);
  });
});

test("a Kafka server that is down is passed over for the next", async () => {
  const transport = kafka.url.replace("//", `//${new URL((await closedPort()).url).host},`);
  const { caller, holds } = await gatewayOn(kafka, { transport });
  await caller.start("work");
  await holds("work");
});

test("a connection to Kafka sets no timer with a negative delay, which would spin", async () => {
  const timers = vi.spyOn(globalThis, "setTimeout");
  later(() => timers.mockRestore());
  const { caller, holds } = await gatewayOn(kafka);
  await caller.start("work");
  await holds("work");
  expect(timers.mock.calls.filter(([, delay]) => delay < 0)).toHaveLength(0);
});

describe("on PostgreSQL", () => {
  test("what one gateway takes in is published once, and claimed and reported at another", async () => {
    const [agent, { store, env }] = [newName(), await sharedStore()];
    const settings = { store, agents: { [agent]: { inbox: { transport: redis.url } } } };
    const [one, other] = [await nodeGateway(settings, { env }), await nodeGateway(settings, { env })];
    const [caller, worker] = [inboxCaller(other.url, agent), plainWorker(one.url, agent)];
    const task = await caller.start("work");
    const read = () => redis.read(topicOf(agent));
    await eventually(async () => expect(textsOf(await read())).toEqual(["work"]));
    await worker.report(await worker.look({ jti: (await read())[0].jti }), "completed", "done");
    expect(textOf(await caller.reaches(task, "completed"))).toBe("done");
    expect(await read()).toHaveLength(1);
  });

  test("every gateway shows an outage and its end, whichever of them publishes", async () => {
    const [agent, own, { store, env }] = [newName(), await startRedis(), await sharedStore()];
    const settings = { store, agents: { [agent]: { inbox: { transport: own.url } } } };
    const gateways = [await nodeGateway(settings, { env }), await nodeGateway(settings, { env })];
    const allShow = (state) => Promise.all(gateways.map((gateway) => shows(gateway, agent, { state })));
    await allShow("up");
    await own.stop();
    await allShow("degraded");
    await own.start();
    await allShow("up");
  });

  const atEach = (drivers, agent = newName()) => drivers.map((driver) => new SqlInbox(driver, agent));
  inboxContract(async () => [...atEach([nodes[0]]), ...atEach([nodes[1]])]);
  outboxContract(async () => atEach(nodes.slice(0, 2)));
  sharedInboxContract(async () => atEach(nodes));
});
