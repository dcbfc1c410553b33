import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

const atFileEnd = [];

export async function endFile() {
  for (const step of atFileEnd.splice(0).reverse()) await step();
}

/** Runs a step when the current test ends, or outside of a test, when its file does. The last one given runs first. */
export function later(step) {
  try {
    onTestFinished(async () => void (await step()));
  } catch {
    atFileEnd.push(step);
  }
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "waybill-"));
  later(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
