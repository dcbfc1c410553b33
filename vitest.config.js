import { defineConfig } from "vitest/config";

const shared = {
  testTimeout: 30_000,
  hookTimeout: 60_000,
  silent: "passed-only",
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
    projects: [
      { test: { name: "main", include: ["test/**/*.test.js"], exclude: ["test/services/**"], ...shared } },
      { test: { name: "services", include: ["test/services/**/*.test.js"], ...shared } },
    ],
  },
});
