import fc from "fast-check";
import { expect, test } from "vitest";
import {
  eventFromLegacy,
  eventToLegacy,
  messageFromLegacy,
  messageToLegacy,
  taskFromLegacy,
} from "../../protocol/a2a/legacy.ts";
import { STATE } from "../../protocol/a2a/model.ts";
import { readEvent } from "../../protocol/a2a/replies.ts";

const SEEDED = { seed: 3, numRuns: 300 };
const wire = (value) => JSON.parse(JSON.stringify(value));
const shape = (required, optional = {}) =>
  fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required) });

const id = fc.uuid();
const name = fc.string({ minLength: 1 });
const metadata = fc.dictionary(fc.constantFrom("a", "snake_case", "kind"), fc.jsonValue(), { minKeys: 1 });
const file = { filename: name, mediaType: name, metadata };
const part = fc.oneof(
  shape({ text: fc.string() }, { metadata }),
  shape({ data: fc.jsonValue() }, { metadata }),
  shape({ raw: fc.base64String() }, file),
  shape({ url: fc.webUrl() }, file),
);
const parts = fc.array(part, { minLength: 1, maxLength: 3 });
const message = shape({ messageId: id, role: fc.constantFrom("ROLE_USER", "ROLE_AGENT"), parts }, { metadata });
const artifact = shape({ artifactId: id, parts }, { name, metadata });
const status = shape({ state: fc.constantFrom(...Object.values(STATE)) }, { message, timestamp: name });
const few = (item) => fc.array(item, { maxLength: 2 });
const ids = { taskId: id, contextId: id };
const event = fc
  .oneof(
    shape({ task: shape({ id, contextId: id, status }, { artifacts: few(artifact), history: few(message) }) }),
    shape({ message }),
    shape({ statusUpdate: shape({ ...ids, status }, { metadata }) }),
    shape({ artifactUpdate: shape({ ...ids, artifact }, { append: fc.boolean(), lastChunk: fc.boolean() }) }),
  )
  .map(wire);

test("every event comes back from 0.3 as it was", () => {
  const holds = (sent) => void expect(wire(eventFromLegacy(wire(eventToLegacy(sent))))).toEqual(sent);
  fc.assert(fc.property(event, holds), SEEDED);
});

test("an agent's event is read alike in both versions, with its parts unchanged", () => {
  const holds = (sent) => {
    const read = wire(readEvent(sent));
    expect(wire(readEvent(wire(eventToLegacy(sent))))).toEqual(read);
    expect(read.message?.parts).toEqual(sent.message?.parts);
    expect(read.artifactUpdate).toEqual(sent.artifactUpdate);
  };
  fc.assert(fc.property(event, holds), SEEDED);
});

test("no JSON makes a reader throw", () => {
  const key = fc.constantFrom("task", "message", "status", "state", "artifact", "artifacts", "parts", "file", "data");
  const { tree } = fc.letrec((tie) => ({
    tree: fc.oneof({ maxDepth: 5 }, fc.jsonValue({ maxDepth: 1 }), few(tie("tree")), fc.dictionary(key, tie("tree"))),
  }));
  const holds = (value) => {
    for (const reader of [messageFromLegacy, taskFromLegacy, eventFromLegacy, readEvent])
      expect(() => reader(value)).not.toThrow();
  };
  fc.assert(fc.property(tree, holds), SEEDED);
});

test("a message has the form that 0.3 gives it", () => {
  const sent = [{ text: "hi" }, { data: [1] }, { raw: "-_8", filename: "a.bin" }, { url: "a:b", mediaType: "c/d" }];
  expect(wire(messageToLegacy({ messageId: "m", role: "ROLE_USER", parts: sent }))).toEqual({
    kind: "message",
    messageId: "m",
    role: "user",
    parts: [
      { kind: "text", text: "hi" },
      { kind: "data", data: { value: [1] }, metadata: { data_part_compat: true } },
      { kind: "file", file: { bytes: "+/8=", name: "a.bin" } },
      { kind: "file", file: { uri: "a:b", mimeType: "c/d" } },
    ],
  });
});

test("an update is final when the agent's turn is over", () => {
  const updates = Object.values(STATE).map((state) => eventToLegacy({ statusUpdate: { status: { state } } }));
  expect(updates.filter(({ final }) => !final).map(({ status }) => status.state)).toEqual(["submitted", "working"]);
});
