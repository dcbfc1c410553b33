import { defineConfig } from "vitest/config";

/** What of the end-to-end suite leans most on the store. `ALL_ON_POSTGRES=1` runs the whole of it there. */
const onPostgres = process.env.ALL_ON_POSTGRES
  ? "*"
  : "{board,conversations,forks,handles,inbox-teams,markers,push,retention,streaming}";

const shared = {
  // Loading the gateway anew for each file would take a fifth of the run.
  isolate: false,
  setupFiles: "test/support/each-file.js",
  testTimeout: 30_000,
  hookTimeout: 60_000,
  // Keeps wrangler off the network.
  env: {
    WRANGLER_SEND_METRICS: "false",
    WRANGLER_SEND_ERROR_REPORTS: "false",
    WRANGLER_HIDE_BANNER: "true",
    CLOUDFLARE_CF_FETCH_ENABLED: "false",
  },
};

export default defineConfig({
  test: {
    // One more than CI has cores, since most tests wait for a socket or a timer.
    maxWorkers: 3,
    silent: "passed-only",
    projects: [
      { test: { name: "main", include: ["test/**/*.test.js"], exclude: ["test/{services,workers}/**"], ...shared } },
      {
        test: {
          name: "workers",
          include: ["test/{e2e,workers}/**/*.test.js"],
          globalSetup: "test/support/build-worker.js",
          ...shared,
        },
      },
      {
        test: {
          name: "services",
          include: ["test/services/**/*.test.js"],
          globalSetup: "test/services/support/start-postgres.js",
          ...shared,
        },
      },
      {
        test: {
          name: "postgres",
          include: [`test/e2e/${onPostgres}.test.js`],
          globalSetup: "test/services/support/start-postgres.js",
          provide: { onPostgres: true },
          ...shared,
        },
      },
    ],
  },
});
