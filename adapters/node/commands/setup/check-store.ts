import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { LOGINS } from "../../../../src/auth/upstream/logins.ts";
import { isPostgres } from "../../../../src/config/schema.ts";
import type { LoadedConfig } from "../../config-source.ts";
import { assertKeysFit } from "../../store/key-check.ts";
import { environmentKeys } from "../../store/key-file.ts";
import { mayExist, placeOf, unusableStore, withDocuments } from "../../store/records.ts";
import { IN_MEMORY } from "../../store/sqlite.ts";
import type { CheckFinding } from "./finding.ts";

/** Opens the store without its lock, and makes none. `logins` has the agents that someone has signed in to. */
export async function tryStore({
  config,
  directory,
}: LoadedConfig): Promise<{ finding: CheckFinding; logins: string[] }> {
  const place = placeOf(config, directory);
  const found = (level: CheckFinding["level"], message: string, logins: string[] = []) => {
    return { finding: { level, subject: "store", message }, logins };
  };
  if (place === IN_MEMORY) return found("warning", "It is in memory, so a restart loses every task.");
  try {
    const keys = isPostgres(config.store) ? environmentKeys(process.env) : undefined;
    if (!keys) assertWritable(place);
    if (!mayExist(config, directory)) return found("ok", `${place} will be made at the first start.`);
    const logins = await withDocuments(config, directory, async (documents, driver) => {
      if (keys) await assertKeysFit(driver, keys);
      return documents.all(LOGINS);
    });
    return found("ok", `${place} opens.`, [...logins.keys()]);
  } catch (error) {
    return found("problem", unusableStore(config, directory, error).message);
  }
}

/** SQLite writes its journal beside the file, and we make the folders that are missing. */
function assertWritable(file: string): void {
  let folder = dirname(file);
  while (!existsSync(folder) && folder !== dirname(folder)) folder = dirname(folder);
  if (!statSync(folder).isDirectory()) throw new Error(`${folder} is no folder`);
  for (const path of [folder, file].filter((one) => existsSync(one))) accessSync(path, constants.W_OK);
}
