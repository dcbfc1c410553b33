import { defineConfig } from "vitest/config";

const e2e = (...names) => names.map((name) => `test/e2e/${name}.test.js`);

/** The slice of the end-to-end suite in `test:quick`: both doors, both kinds of agent, and the boundary. */
const QUICK = e2e("a2a-door-wire", "access", "board", "boundary", "bridge", "cards", "handles", "streaming");

/**
 * These start many gateways, and under workerd each start compiles the bundle anew.
 * `npm test` runs them on Node, and `test:services` on Workers.
 */
const SLOW_ON_WORKERS = e2e(
  "audit",
  "boundary",
  "conversations",
  "credentials",
  "escalations",
  "failures",
  "federation",
  "limits",
  "markers",
  "mcp-apps",
  "mcp-lists-changes",
  "mcp-servers",
  "membership",
  "oauth",
  "peer-users",
  "pools",
  "push",
  "receipts",
  "routing-meaning",
  "telemetry",
);

/** These are about reading and writing the protocols, which no platform has a part in. `ALL_ON_WORKERS=1` runs them there too. */
const SAME_ON_WORKERS = e2e(
  "a2a-agents",
  "a2a-agents-odd",
  "a2a-door",
  "arguments",
  "cards",
  "drift",
  "long/a2a-addresses",
  "long/a2a-answers",
  "long/mcp-apps",
  "long/mcp-as-written",
  "long/mcp-eras",
  "long/mcp-errors",
  "long/mcp-legacy-tasks",
  "long/mcp-untied-questions",
  "mcp-lists",
  "mcp-servers-odd",
  "mcp-servers-resources",
  "routing",
  "routing-unclear",
  "selection",
);

/** Seeded properties that make their first draws in `npm test`, and all of them in `test:services`. */
const MANY_DRAWS = ["test/node/round-trip.test.js", "test/unit/protobuf.test.js"];

/** What of the end-to-end suite leans most on the store. `ALL_ON_POSTGRES=1` runs the whole of it there. */
const ON_POSTGRES = process.env.ALL_ON_POSTGRES
  ? e2e("**/*")
  : e2e(
      "audit",
      "board",
      "conversations",
      "exact-numbers",
      "forks",
      "handles",
      "inbox-teams",
      "long/approvals",
      "long/operators",
      "long/own-logins",
      "long/policies",
      "long/receipts",
      "long/sign-in",
      "long/store-bytes",
      "long/trail",
      "long/usage",
      "markers",
      "push",
      "retention",
      "streaming",
    );

const shared = {
  // Loading the gateway anew for each file would take a fifth of the run.
  isolate: false,
  setupFiles: "test/support/each-file.js",
  testTimeout: 30_000,
  hookTimeout: 60_000,
  env: {
    // Keeps the tests' requests from a proxy that this machine may have.
    no_proxy: `${process.env.no_proxy ?? process.env.NO_PROXY ?? ""},localhost,127.0.0.1,::1`,
    // Keeps wrangler off the network.
    WRANGLER_SEND_METRICS: "false",
    WRANGLER_SEND_ERROR_REPORTS: "false",
    WRANGLER_HIDE_BANNER: "true",
    CLOUDFLARE_CF_FETCH_ENABLED: "false",
  },
};
const onWorkers = { globalSetup: "test/support/build-worker.js" };
const withPostgres = { globalSetup: "test/services/support/start-postgres.js" };

const project = (name, settings) => ({ test: { name, ...shared, ...settings } });

export default defineConfig({
  test: {
    // One more than CI has cores, since most tests wait for a socket or a timer.
    maxWorkers: 3,
    silent: "passed-only",
    coverage: {
      include: ["{adapters,cards,protocol,src}/**/*.ts"],
      // These run in workerd or in a browser, or are generated.
      exclude: ["adapters/workers/**", "src/doors/console/{page/**,built.ts}"],
      reporter: ["text-summary", "html"],
      reportOnFailure: true,
    },
    projects: [
      // test:quick and test:watch. It is a part of main that does not need dist/.
      project("quick", {
        include: ["test/unit/**/*.test.js", ...QUICK],
        exclude: ["test/unit/{fuzz,scanner-corpus}.test.js"],
      }),

      // npm test. What is long by nature lies in a folder named long.
      project("main", {
        include: ["test/**/*.test.js"],
        exclude: ["test/{ecosystem,services,workers}/**", "test/*/long/**"],
      }),
      project("workers", {
        include: ["test/{e2e,workers}/**/*.test.js"],
        exclude: ["test/*/long/**", ...SLOW_ON_WORKERS, ...SAME_ON_WORKERS],
        ...onWorkers,
      }),

      // test:services
      project("main-long", {
        include: ["test/*/long/**/*.test.js", ...MANY_DRAWS],
        exclude: ["test/{services,workers}/**"],
        provide: { allDraws: true },
      }),
      project("workers-long", {
        include: ["test/{e2e,workers}/long/**/*.test.js", ...SLOW_ON_WORKERS, ...SAME_ON_WORKERS],
        exclude: process.env.ALL_ON_WORKERS ? [] : SAME_ON_WORKERS,
        ...onWorkers,
      }),
      project("services", { include: ["test/services/**/*.test.js"], ...withPostgres }),
      project("postgres", { include: ON_POSTGRES, provide: { onPostgres: true }, ...withPostgres }),

      // test:ecosystem: others' programs that take minutes to install or to run.
      project("ecosystem", { include: ["test/ecosystem/**/*.test.js"], testTimeout: 180_000, hookTimeout: 900_000 }),
    ],
  },
});
