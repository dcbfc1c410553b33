import { defineConfig } from "vitest/config";

const patience = { testTimeout: 30_000, hookTimeout: 60_000 };

export default defineConfig({
  test: {
    projects: [
      { test: { name: "main", include: ["test/**/*.test.js"], exclude: ["test/services/**"], ...patience } },
      { test: { name: "services", include: ["test/services/**/*.test.js"], ...patience } },
    ],
  },
});
