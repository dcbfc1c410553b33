import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import kafkajs from "kafkajs";
import { describe, expect, test, vi } from "vitest";
import { check, gatewayOn, outageContract, textsOf, topicOf } from "../services/support/brokers.js";
import { startKafka } from "../services/support/kafka.js";
import { certificates } from "../services/support/redis.js";
import { later } from "../support/cleanup.js";
import { textOf } from "../support/clients.js";
import { fakeKey } from "../support/secrets.js";

const { AclOperationTypes, AclPermissionTypes, AclResourceTypes, ResourcePatternTypes } = kafkajs;
const degraded = (cause) => ({ state: "degraded", problem: expect.stringMatching(cause) });

describe("Kafka with TLS, SASL and ACLs", async () => {
  const [{ pem }, foreign] = await Promise.all([certificates(), certificates()]);
  const [user, wrong] = [{ username: "waybill", password: fakeKey() }, fakeKey()];
  const kafka = await startKafka({ secured: { pem, user } });
  const { SSL, SASL_PLAINTEXT, SASL_SSL } = kafka.urls;
  const allow = (principal, prefix, operations) =>
    operations.map((operation) => ({
      principal,
      host: "*",
      resourceType: AclResourceTypes.TOPIC,
      resourceName: prefix,
      resourcePatternType: ResourcePatternTypes.PREFIXED,
      operation: AclOperationTypes[operation],
      permissionType: AclPermissionTypes.ALLOW,
    }));
  const acl = [
    ...allow("User:waybill", "waybill.inbox.", ["DESCRIBE", "WRITE", "CREATE"]),
    ...allow("User:CN=end", "waybill.inbox.", ["DESCRIBE", "WRITE", "CREATE"]),
    ...allow("User:waybill", "given.", ["DESCRIBE", "WRITE"]),
    ...allow("User:waybill", "seen.", ["DESCRIBE", "CREATE"]),
  ];
  await kafka.administer((admin) => admin.createAcls({ acl }));
  const login = { url: SASL_SSL, tls: pem, ...user };

  test.each([
    ["a client certificate alone", { url: SSL, tls: pem }],
    ["a login in the URL, without TLS", SASL_PLAINTEXT.replace("//", `//${user.username}:${user.password}@`)],
    ...["plain", "scram-sha-256", "scram-sha-512"].map((sasl) => [`${sasl} over TLS`, { ...login, sasl }]),
  ])("%s lets us publish", async (_name, transport) => {
    const { caller, holds, shows } = await gatewayOn(kafka, { transport });
    await caller.start("work");
    await holds("work");
    await shows({ state: "up" });
  });

  test.each([
    ["a wrong plain password", { ...login, password: wrong }, /Invalid username or password/],
    ["a wrong scram-sha-256 password", { ...login, sasl: "scram-sha-256", password: wrong }, /invalid credentials/],
    ["a wrong scram-sha-512 password", { ...login, sasl: "scram-sha-512", password: wrong }, /invalid credentials/],
    [
      "a server of another authority",
      { ...login, tls: { ...pem, ca: foreign.pem.ca } },
      /verify the first certificate/,
    ],
    ["a missing client certificate", { url: SSL, tls: { ca: pem.ca } }, /certificate/],
    ["a client certificate of another authority", { url: SSL, tls: { ...foreign.pem, ca: pem.ca } }, /certificate/],
    ["a missing login", { url: SASL_PLAINTEXT }, /asks for TLS or a login/],
    ["missing TLS", { url: SSL }, /asks for TLS or a login/],
    ["TLS to a port that has none", { url: kafka.url, tls: pem }, /TLS/],
    ["a login to a port that takes none", { url: kafka.url, ...user }, /SASL/],
    ["a topic that the user may not see", { ...login, prefix: "other." }, /needs Describe and Write/],
    ["a topic that the user may not write", { ...login, prefix: "seen." }, /needs Describe and Write/],
  ])("%s is named as the cause, without a secret", async (_name, transport, cause) => {
    const { agent, gateway, caller, shows, logged } = await gatewayOn(kafka, { transport });
    await caller.start("work");
    await shows(degraded(cause));
    await logged(cause);
    expect(await kafka.read((transport.prefix ?? "waybill.inbox.") + agent)).toEqual([]);
    const said = JSON.stringify([gateway.logs, await (await fetch(`${gateway.url}/admin/agents`)).json()]);
    for (const secret of [user.password, wrong]) expect(said).not.toContain(secret);
  });

  test("check names a wrong password", async () => {
    const message = expect.stringContaining("Invalid username or password");
    expect(await check({ ...login, password: wrong })).toEqual({ code: 1, level: "problem", message });
  });

  test("Describe and Write are enough, once an operator has made the topic", async () => {
    const { agent, caller, shows } = await gatewayOn(kafka, { transport: { ...login, prefix: "given." } });
    await caller.start("work");
    await shows(degraded(/Create/));
    await kafka.administer((admin) => admin.createTopics({ topics: [{ topic: `given.${agent}` }] }));
    await shows({ state: "up" });
    expect(textsOf(await kafka.read(`given.${agent}`))).toEqual(["work"]);
  });
});

describe("a topic, in a cluster that makes none by itself,", async () => {
  const kafka = await startKafka({ settings: { "auto.create.topics.enable": false } });
  const create = (agent, numPartitions) =>
    kafka.administer((admin) => admin.createTopics({ topics: [{ topic: topicOf(agent), numPartitions }] }));

  test("is asked for while it is missing, and filled again when it is recreated with fewer partitions", async () => {
    const { agent, caller, worker, holds, shows } = await gatewayOn(kafka);
    for (const text of ["claimed", "one", "two", "three"]) await caller.start(text);
    await shows(degraded(/Create the topic/));
    await create(agent, 4);
    await holds("claimed", "one", "two", "three");
    await worker.look();
    await kafka.administer((admin) => admin.deleteTopics({ topics: [topicOf(agent)] }));
    await vi.waitFor(() => create(agent, 1).then((isNew) => expect(isNew).toBe(true)), 15_000);
    await caller.start("after");
    await holds("one", "two", "three", "after");
    await shows({ state: "up" });
  });

  test("gets again the waiting handles that its retention has dropped", async () => {
    const { agent, caller, holds, logged } = await gatewayOn(kafka);
    await create(agent, 1);
    await caller.start("work");
    await holds("work");
    const topic = topicOf(agent);
    await kafka.administer(async (admin) => {
      await admin.deleteTopicRecords({ topic, partitions: await admin.fetchTopicOffsets(topic) });
    });
    await logged(/lacks handles that still wait/);
    await holds("work");
  });
});

describe("an outage of Kafka", async () => {
  const kafka = await startKafka();
  outageContract(kafka);

  test("that only stops answering shows too", async () => {
    const { caller, read, shows } = await gatewayOn(kafka);
    await shows({ state: "up" });
    kafka.signal("SIGSTOP");
    later(() => kafka.signal("SIGCONT"));
    await caller.start("work");
    await shows(degraded(/timed out|no answer/));
    kafka.signal("SIGCONT");
    await shows({ state: "up" });
    expect(textsOf(await read())).toContain("work");
  });

  test("in mid-run loses no task, and has none done twice, with workers in a consumer group", async () => {
    const { agent, caller, worker, shows } = await gatewayOn(kafka, { lease: "2m" });
    await shows({ state: "up" });
    const group = ["-G", "workers", "-X", "auto.offset.reset=earliest", "-X", "reconnect.backoff.max.ms=500"];
    const kcat = spawn("kcat", ["-b", kafka.address, ...group, "-E", "-u", "-q", "-f", "%k\\n", topicOf(agent)]);
    later(() => kcat.kill("SIGKILL"));
    const done = [];
    createInterface(kcat.stdout).on("line", async (jti) => {
      const claim = await worker.look({ jti });
      if (!claim.lease) return;
      const [text] = textsOf([claim]);
      await worker.report(claim, "completed", `did ${text}`);
      done.push(text);
    });

    const tasks = new Map();
    const send = async (count) => {
      for (let sent = 0; sent < count; sent++) tasks.set(`${tasks.size}`, await caller.start(`${tasks.size}`));
    };
    await send(20);
    await vi.waitFor(() => expect(done).not.toEqual([]), 30_000);
    await Promise.all([
      send(40),
      vi.waitUntil(() => tasks.size > 25, { interval: 1, timeout: 30_000 }).then(kafka.stop),
    ]);
    await shows({ state: "degraded" });
    expect(done.length).toBeLessThan(tasks.size);
    await Promise.all([send(40), kafka.resume()]);
    await send(20);

    await vi.waitFor(() => expect(done.toSorted()).toEqual([...tasks.keys()].sort()), 90_000);
    for (const [text, task] of tasks) expect(textOf(await caller.reaches(task, "completed"))).toBe(`did ${text}`);
    await shows({ state: "up" });
  });
});
