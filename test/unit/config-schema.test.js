import { readdirSync, readFileSync } from "node:fs";
import { Validator } from "@cfworker/json-schema";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { readConfig } from "../../src/config/file/read.ts";
import { configJsonSchema } from "../../src/config/json-schema.ts";
import { ROOT } from "../support/command.js";

const schema = JSON.parse(JSON.stringify(configJsonSchema()));
const validator = new Validator(structuredClone(schema), "7");
const faultsOf = (text) => validator.validate(parse(text)).errors.map((error) => error.instanceLocation);

const SAMPLE = `
listen: 8787
publicUrl: https://gateway.example
allowedHosts: gateway.example
cardVersion: 1.0
default: planner
limits: { requestBytes: 1MiB, replyBytes: 4096, hops: "8", queue: "\${N}", taskTime: "\${TIME:-1h}" }
boundary: { keys: pin, patterns: { name: badge, pattern: "B-[0-9]+" } }
egress: { allow: [10.0.0.0/8] }
routes: [{ keywords: plan, to: planner }]
routing: { embeddings: { url: "https://models.example/v1", name: small }, minScore: 0.3 }
callers:
  ci: { key: "\${KEY}", allow: "*", admin: "\${ON}", board: { read: "*" }, rate: 5/s, maxPriority: "-1" }
oauth: { issuer: "https://login.example", scopes: { ops: { admin: true } }, claims: { groups: { a: { allow: planner } } } }
peers:
  east: { key: "\${KEY}2", issuer: "https://east.example" }
agents:
  planner:
    a2a: https://planner.example
    auth: { grant: client, clientId: 1, clientSecret: "\${KEY}", scopes: plan }
    cardKey: https://planner.example/keys
    pin: "true"
    cache: 5m
    boundary: { onSecret: reject, allow: { skill: login, arguments: /password } }
    onFailure: { retries: 2, then: { reroute: files } }
  files: { command: npx, args: [files, 1], env: { DEBUG: true }, envFile: files.env, cache: { ttl: 1m, skills: read } }
  crew: { pool: [planner], strategy: "\${HOW:-weighted}" }
  chain: { pipeline: [planner, { agent: files/read, optional: true }] }
  spread: { fork: [planner, files], wait: 1, join: planner }
  jobs: { inbox: { workers: ci, skills: [sum, { id: sort }], transport: "redis://127.0.0.1" } }
  clerk:
    model: { url: "https://models.example/v1", name: large, price: { input: 1, output: 2 }, params: { temperature: 0 } }
    tools: files
    maxCost: "\${N}"
    guardrails: { output: { forbid: secret } }
mcpServers:
  Brave Search: { type: http, url: "https://search.example/mcp", timeout: 60, disabled: false }
`;

test("a sample of every part fits both the schema and the reader", () => {
  expect(faultsOf(SAMPLE)).toEqual([]);
  const env = { N: "3", ON: "true", KEY: crypto.randomUUID() };
  expect(readConfig(SAMPLE, { source: "waybill.yaml", env, readFile: () => "" }).agents.size).toBe(8);
});

test("every example fits", () => {
  const files = readdirSync(`${ROOT}examples`).flatMap((folder) =>
    readdirSync(`${ROOT}examples/${folder}`).flatMap((name) => (/\.ya?ml$/.test(name) ? `${folder}/${name}` : [])),
  );
  expect(files.length).toBeGreaterThan(3);
  for (const file of files) expect(faultsOf(readFileSync(`${ROOT}examples/${file}`, "utf8")), file).toEqual([]);
});

test.each([
  "agnets: {}",
  "limits: { hop: 1 }",
  "limits: { hops: many }",
  "limits: { hops: 0 }",
  "limits: { taskTime: 30 }",
  "limits: { requestBytes: large }",
  "anonymous: perhaps",
  "agents: { a: { a2a: 'http://h', timeuot: 1s } }",
  "agents: { a: { run: code } }",
  "agents: { a b: { a2a: 'http://h' } }",
  "agents: { a: { pipeline: { agent: b, whne: c } } }",
  "mcpServers: { a: { comand: run } }",
])("%s does not fit", (text) => {
  expect(faultsOf(text)).not.toEqual([]);
});

test("every setting has a description", () => {
  const bare = new Set();
  JSON.stringify(schema, (key, value) => {
    for (const [name, field] of key === "properties" ? Object.entries(value) : []) {
      if (!field.description && !field.$ref) bare.add(name);
    }
    return value;
  });
  expect([...bare], "add .describe() to their schemas").toEqual([]);
});
