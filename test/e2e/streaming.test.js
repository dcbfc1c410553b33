import { AgentCard, StreamResponse } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { expect, test } from "vitest";
import { a2aCaller, gist } from "../support/a2a-callers.js";
import { textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { fakeGitHubToken, fakeKey } from "../support/secrets.js";
import * as team from "../support/team-agents.js";

const { eventsOf, finish, LATER, PATIENT, stateOf } = team;
const key = fakeKey();

const agents = await team.started({ producer: team.puppet(), consumer: team.puppet() });
const { producer, consumer } = agents;
const { url } = await gateway({
  agents: {
    ...team.settingsOf(agents),
    flaky: { a2a: producer.url, repeatable: true, onFailure: { retries: 1, backoff: "1ms" } },
    plain: { pipeline: ["producer", "consumer"] },
    live: { pipeline: ["producer", "consumer"], pass: "stream" },
    retried: { pipeline: [{ agent: "flaky", pass: "stream" }, "consumer"] },
  },
  callers: { user: { key, allow: "*" } },
});
const client = await a2aCaller(url, "JSONRPC 1.0", { key });

async function begin(name) {
  const { id } = await client.send("go", { skill: `${name}__ask`, ...LATER });
  const [making, reading] = await Promise.all([producer.next(), consumer.next()]);
  return { id, making, reading, ref: team.refsOf(reading.message)[0] };
}

async function reaches(id, state) {
  await expect.poll(async () => stateOf(await client.get({ id })), PATIENT).toBe(state);
  return client.get({ id });
}

async function rest(events) {
  const all = [];
  for await (const event of events) all.push(event);
  return all;
}

async function nextChunk(events) {
  for (;;) {
    const { artifactUpdate } = (await events.next()).value;
    if (artifactUpdate) return artifactUpdate.artifact;
  }
}

const textIn = (events) =>
  textOf({ artifacts: events.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact ?? []) });

test("a step's chunks reach the caller as they are made, marked by their source", async () => {
  const events = client.stream("go", { skill: "plain__ask" });
  const { task } = (await events.next()).value;
  const making = await producer.next();
  making.artifact("one.\n");
  expect(await nextChunk(events)).toMatchObject({
    parts: [{ text: "one.\n" }],
    metadata: { "waybill/source": "producer" },
  });
  making.artifact("two.\n", { append: true });
  expect((await nextChunk(events)).parts).toEqual([{ text: "two.\n" }]);
  finish(making);
  await consumer.finish("last");
  expect(gist((await rest(events)).at(-1))).toBe("COMPLETED");
  expect(textOf(await client.get({ id: task.id }))).toBe("last");
});

test("the next agent starts at once, and reads stripped chunks without chatter or thoughts", async () => {
  const { id, making, reading, ref } = await begin("live");
  const token = fakeGitHubToken();
  const events = eventsOf(await fetch(ref.url));
  making.status("WORKING", "chatter");
  making.artifact([{ text: "musing.\n", metadata: { adk_thought: true } }], { artifactId: "aside" });
  making.artifact("one.\n");
  expect((await nextChunk(events)).parts).toEqual([{ text: "one.\n" }]);
  making.artifact(token.slice(0, 12), { append: true });
  making.artifact(`${token.slice(12)} two.`, { append: true });
  finish(making);
  const read = await rest(events);
  expect(textIn(read)).toMatch(/^\[stripped:github-token:\w+\] two\.$/);
  expect(gist(read.at(-1))).toBe("COMPLETED");

  const again = await rest(eventsOf(await fetch(ref.url, { method: "POST" })));
  expect(again.map(gist)).toEqual(["task", `artifact one.\n${textIn(read)}`, "COMPLETED"]);
  expect(JSON.stringify([read, again])).not.toMatch(/chatter|musing/);
  expect((await fetch(ref.url.replace(ref.task, id))).status).toBe(403);

  finish(reading, "read it");
  expect(textOf(await reaches(id, "COMPLETED"))).toBe("read it");
  expect((await fetch(ref.url)).status).toBe(403);
});

test.each(["1.0", "0.3"])("the official client of %s reads the stream, and no other task", async (protocolVersion) => {
  const { id, making, reading, ref } = await begin("live");
  const supportedInterfaces = [{ url: ref.url, protocolBinding: "JSONRPC", protocolVersion }];
  const transports = [new JsonRpcTransportFactory({ legacyCompat: { enabled: true } })];
  const card = AgentCard.fromJSON({ supportedInterfaces, capabilities: { streaming: true } });
  const reader = await new ClientFactory({ transports }).createFromAgentCard(card);
  finish(making, "made");
  const events = await rest(reader.resubscribeTask({ id: ref.task }));
  expect(events.map(StreamResponse.toJSON).map(gist)).toEqual(["task", "artifact made", "COMPLETED"]);
  await expect(rest(reader.resubscribeTask({ id }))).rejects.toThrow("does not open this task");
  await expect(reader.cancelTask({ id: ref.task })).rejects.toThrow("no such method");
  finish(reading, "read");
  await reaches(id, "COMPLETED");
});

test("a producer that fails is read as failed, and the consumer's result does not count", async () => {
  const { id, making, reading, ref } = await begin("live");
  const events = eventsOf(await fetch(ref.url));
  making.artifact("half.\n");
  await nextChunk(events);
  finish(reading, "too soon");
  finish(making, undefined, "FAILED");
  expect(gist((await rest(events)).at(-1))).toBe("FAILED");
  const task = await reaches(id, "FAILED");
  expect(task.artifacts).toBeUndefined();
  expect(task.status.message.parts[0].text).toContain("Step producer of live failed");
});

test("after a producer's retry the consumer begins again, and reads the last try alone", async () => {
  const { id, making, reading } = await begin("retried");
  finish(reading, "of the first try");
  finish(making, "wrong", "FAILED");
  await producer.finish("right");
  const again = await consumer.next();
  expect(textIn(await rest(eventsOf(await fetch(team.refsOf(again.message)[0].url))))).toBe("right");
  finish(again, "of the second try");
  expect(textOf(await reaches(id, "COMPLETED"))).toBe("of the second try");
});
