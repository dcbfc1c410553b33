import { afterAll, vi } from "vitest";
import { endFile } from "./cleanup.js";

afterAll(async () => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  await endFile();
});
