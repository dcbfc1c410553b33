import { expect, test } from "vitest";
import { readConfig } from "../../src/config/file/read.ts";

const read = (text, env = {}) => readConfig(text, { source: "waybill.yaml", env });
const AGENT = "agents:\n  a: { a2a: http://127.0.0.1:1 }\n";

test("YAML, and JSON as editors save it, read alike", () => {
  const json = '\ufeff// mine\r\n{\r\n\t"agents": { "a": { "a2a": "http://127.0.0.1:1", }, /* end */ },\r\n}\r\n';
  expect(read(json)).toEqual(read(AGENT));
});

test("units, quoted numbers and variables", () => {
  const text = `${AGENT}limits: { requestBytes: 1MiB, hops: "\${HOPS}", taskTime: "\${TIME:-1.5m}" }\nlisten: 9000`;
  expect(read(text, { HOPS: "3", TIME: "" })).toMatchObject({
    limits: { requestBytes: 1_048_576, hops: 3, taskTime: 90_000 },
    listen: { host: "127.0.0.1", port: 9000 },
  });
});

test("a variable's value stays one value", () => {
  const value = 'x", admin: true, "${OTHER}';
  expect(read('agents:\n  a: { command: run, args: ["${V}", "$${V}"] }', { V: value }).agents.get("a").args).toEqual([
    value,
    "${V}",
  ]);
});

test("an MCP client's servers are agents", () => {
  const mcpServers = {
    "Brave Search": { type: "stdio", command: "npx", args: ["-y", 1], env: { DEBUG: true } },
    remote: { type: "http", url: "https://mcp.example/mcp" },
    off: { command: "x", disabled: true },
  };
  expect(Object.fromEntries(read(JSON.stringify({ mcpServers })).agents)).toEqual({
    "Brave-Search": expect.objectContaining({ command: "npx", args: ["-y", "1"], env: { DEBUG: "true" } }),
    remote: expect.objectContaining({ mcp: "https://mcp.example/mcp" }),
  });
});

test.each([
  ["", /there is no agent/],
  [`${AGENT}callers:\n  c: { allow: [*] }`, /:4: .*Put it in quotes/],
  ["agents:\n  a: http://127.0.0.1:1", /such as \{ a2a: URL \}/],
  [`\`\`\`yaml\n${AGENT}\`\`\``, /:1: .*Markdown fence/],
  [`listen:\u00a09000\n${AGENT}`, /:1: .*no-break space/],
  ["agents: [\n", /waybill.yaml:2: /],
  [`${AGENT}  a: { mcp: http://127.0.0.1:1 }`, /:3: .*unique/],
  [`${AGENT}limits:\n  hop: 1`, /:4: limits.hop: unknown key. Did you mean hops\?/],
  [`${AGENT}  b: { a2a: "http://h", boundary: { allow: [{ skil: x }] } }`, /Did you mean skill\?/],
  [`${AGENT}  b: { a2a: "\${URL}" }`, /:3: agents.b.a2a: URL is not set/],
  [`${AGENT}  b: { a2a: \${URL} }`, /put a variable in quotes/],
  [`${AGENT}  b: { a2a: localhost:9001 }`, /begins with http/],
  [`${AGENT}  b: { a2a: "http://h", timeout: 30 }`, /with its unit/],
  [`${AGENT}  b: { a2a: "http://h", mcp: "http://h" }`, /keep one/],
  [`${AGENT}  b: { a2a: "http://h", args: [x] }`, /only an agent with command/],
  [`${AGENT}  b__c: { a2a: "http://h" }`, /single _/],
  [`${AGENT}  b: { pool: [a, c] }\n  c: { pool: [b] }`, /b → c → b/],
  [`${AGENT}default: b`, /:3: default: no agent is named b/],
  [`${AGENT}callers:\n  c: { key: short }`, /8 characters/],
  [`${AGENT}callers:\n  c: { allow: [a] }`, /:4: callers.c.key: /],
])("%j is refused with its cause", (text, cause) => {
  expect(() => read(text)).toThrow(cause);
});

test("an empty callers section opens nothing", () => {
  expect(read(`${AGENT}callers:\n`)).toMatchObject({ anonymous: false });
});

test("a secret comes from a file, where the platform has files", () => {
  const text = 'agents:\n  a: { command: run, args: ["${file:C:/keys/a}"] }';
  const readWith = (readFile) => readConfig(text, { source: "waybill.yaml", env: {}, readFile });
  expect(readWith((path) => `${path} \${X}\r\n`).agents.get("a").args).toEqual(["C:/keys/a ${X}"]);
  expect(() => readWith(() => JSON.parse(""))).toThrow(/:2: agents.a.args.0: can't read C:\/keys\/a/);
  expect(() => readWith(undefined)).toThrow(/no files here/);
});

test.each([
  ["{}", /auth.grant: expected one of/],
  ["{ bearer: x, grant: login }", /keep one/],
  ["{ grant: client, clientId: x }", /auth.clientSecret: is missing/],
  ["{ grant: exchange, clientId: x }", /auth.issuer: is missing/],
  ["{ grant: login, discovery: anonymous }", /only the grant exchange/],
])("auth: %s is refused with its cause", (auth, cause) => {
  expect(() => read(`agents:\n  a: { mcp: "http://h", auth: ${auth} }`)).toThrow(cause);
});

test("nesting without end is refused like any other mistake", () => {
  expect(() => read(`${"- ".repeat(20_000)}a\nb: 1`)).toThrow(/^waybill.yaml/);
});
