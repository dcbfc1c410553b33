import assert from "node:assert/strict";
import { parse } from "yaml";
import { readConfig } from "../../../dist/src/config/file/read.js";
import { assertPlain, assertSame, unlessRefused } from "../oracles.js";

const env = { KEY: crypto.randomUUID(), PORT: "8787", EMPTY: "" };
const read = (text) => unlessRefused(() => readConfig(text, { source: "waybill.yaml", env }));

const FILES = [
  `listen: 127.0.0.1:\${PORT}
default: one
limits: { requestBytes: 1.5MiB, taskTime: 30s, hops: "4" }
agents:
  one: &one
    a2a: https://one.example/\${EMPTY:-a2a}
    headers: { x-team: red }
    boundary: { onSecret: reject }
  two:
    <<: *one # A twin
    timeout: 5m
  both: { pool: [one, two] }
callers:
  me: { key: "\${env:KEY}", allow: [one/*] }
`,
  `{ // From an editor
  "mcpServers": { "My Files": { "command": "files", "args": ["-v", 1], "env": { "A": "$\${B}" }, }, /* off */
    "far": { "url": "https://far.example/mcp", "type": "http" } } }`,
  "agents:\n  tools:\n    command: tools\n    include: a*\n    rename: { a: b }\n    description: |\n      Tools\n",
];

function checked(config) {
  assertPlain(config);
  for (const limit of Object.values(config?.limits ?? {})) assert.ok(limit >= 0, "a limit is a number");
  return config;
}

export const text = {
  samples: FILES,
  words: ["*one", "&one ", "<<: ", "!!binary ", "!!set ", "!!omap ", "---\n", "? ", "- ", "\n  ", ":-", "//", "/*"],
  // The YAML library makes an Error for each slip, and a file may have one in every other character.
  msPerKilobyte: 40,
  check: (file) => checked(read(file)),
};

export const settings = {
  samples: [FILES[0], FILES[2]].map((file) => parse(file, { merge: true })),
  words: ["${KEY}", "${", ":-", "mcpServers", "auth", "ms", "GiB"],
  check(value) {
    const [compact, spread] = [0, 1].map((indent) => checked(read(JSON.stringify(value, null, indent))));
    assertSame([compact, ...(compact?.agents ?? [])], [spread, ...(spread?.agents ?? [])], "layout means nothing");
    return compact;
  },
};
