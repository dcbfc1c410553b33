import { existsSync, readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { ROOT, waybill } from "../support/command.js";

const entryOf = (name) => `${ROOT}examples/${name}/run.js`;

test.each(readdirSync(`${ROOT}examples`).filter((name) => existsSync(entryOf(name))))(
  "the example %s runs, and its own checks hold",
  async (name) => {
    const { code, stdout, stderr } = await waybill([], { script: entryOf(name) }).exit;
    expect(code, stderr).toBe(0);
    expect(stdout).toContain("✓");
  },
);
