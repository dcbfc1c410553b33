import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { nodePlatform } from "../../adapters/node/index.ts";
import { later } from "../support/cleanup.js";

test("a second gateway that is refused on the same platform leaves the first its lock", async () => {
  const directory = mkdtempSync(join(tmpdir(), "waybill-lock-"));
  const platform = nodePlatform({ directory, env: {} });
  const config = { store: "sqlite:state.db" };
  const { store } = await platform.open(config);
  later(async () => {
    await store.close();
    await platform.close();
    rmSync(directory, { recursive: true });
  });
  await expect(platform.open(config)).rejects.toMatchObject({ code: "STORE_IN_USE" });
  await expect(nodePlatform({ directory, env: {} }).open(config)).rejects.toMatchObject({ code: "STORE_IN_USE" });
});
