import fc from "fast-check";
import { expect, test } from "vitest";
import { configuredSecrets } from "../../src/boundary/configured-secrets.ts";
import { parseConfig } from "../../src/config/parse.ts";
import { fakeKey } from "../support/secrets.js";

const configOf = (transport) => parseConfig({ agents: { render: { inbox: { transport } } } });
const read = (transport) => configOf(transport).agents.get("render").inbox.transport;
const at = (host, port) => ({ host, port });
const password = fakeKey();

test.each([
  ["redis://cache", { kind: "redis", servers: [at("cache", 6379)], database: 0, tls: undefined }],
  ["rediss://[::1]:7000/2", { kind: "redis", servers: [at("::1", 7000)], database: 2, tls: {} }],
  ["kafka://one,two:9093", { kind: "kafka", servers: [at("one", 9092), at("two", 9093)], tls: undefined }],
  [{ url: "kafka://one", tls: "true" }, { tls: {} }],
])("%j is read", (transport, setting) => {
  expect(read(transport)).toMatchObject(setting);
});

test("any password survives a URL, and is a known secret", () => {
  const property = fc.property(fc.string({ unit: "grapheme" }), (text) => {
    const transport = `kafka://me:${encodeURIComponent(password + text)}@one:1,two:2`;
    expect(read(transport)).toMatchObject({ username: "me", password: password + text });
    expect(configuredSecrets(configOf(transport))).toContain(password + text);
  });
  fc.assert(property, { seed: 1 });
});

test.each([
  ["another scheme", `amqp://me:${password}@host`, "expected redis://"],
  ["a query", `redis://:${password}@host?tls=1`, "expected redis://"],
  ["a port that can't be", `redis://:${password}@host:70000`, "expected redis://"],
  ["two Redis servers", "redis://one,two", "expected redis://"],
  ["SASL for Redis", { url: "redis://host", sasl: "plain", password }, "only Kafka"],
  ["SASL without a user", { url: "kafka://host", password }, "takes a username"],
  ["a path in place of PEM", { url: "rediss://host", tls: { ca: "ca.pem" } }, "expected PEM"],
  ["a certificate without its key", { url: "rediss://host", tls: { cert: "-----BEGIN" } }, "both cert and key"],
  ["rediss without TLS", { url: "rediss://host", tls: false }, "means TLS"],
])("%s is refused, and no password is quoted", (_name, transport, advice) => {
  expect(() => read(transport)).toThrow(advice);
  expect(() => read(transport)).not.toThrow(password);
});
