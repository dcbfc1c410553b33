import { VECTOR_SHELF } from "../../../src/agents/routing/card-vectors.ts";
import { type Core, openCore } from "../../../src/core.ts";
import type { Log } from "../../../src/io/log.ts";
import { SqlStore } from "../../sql/store.ts";
import type { LoadedConfig } from "../config-source.ts";
import { nodePlatform } from "../platform.ts";
import { keysOf, mayExist, openDriver } from "../store/records.ts";
import { IN_MEMORY } from "../store/sqlite.ts";

/** The records that say which agents there are, and what they can do. */
const SHELVES = ["profile", "registration", "override", VECTOR_SHELF];

/** A gateway in memory that starts from the stored agents and cards. It takes no lock, and finds no task to run. */
export function openCopy({ config, directory }: LoadedConfig, log: Log): Promise<Core> {
  const platform = nodePlatform({ directory });
  const open = async () => {
    const copy = await platform.open({ ...config, store: `sqlite:${IN_MEMORY}` });
    if (!mayExist(config, directory)) return copy;
    const keys = await keysOf(config, directory);
    const store = await SqlStore.open(await openDriver(config, directory));
    try {
      for (const kind of SHELVES) {
        for (const [name, record] of await store.shelf(kind).all()) await copy.store.shelf(kind).put(name, record);
      }
    } finally {
      await store.close();
    }
    return { store: copy.store, keys };
  };
  return openCore(config, { ...platform, open }, log);
}
