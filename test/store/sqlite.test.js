import { SqliteDriver } from "../../adapters/node/store/sqlite.ts";
import { SqlStore } from "../../adapters/sql/store.ts";
import { later, scratchFolder } from "../support/cleanup.js";
import { storeContract } from "./contract.js";

storeContract(async () => {
  const store = await SqlStore.open(new SqliteDriver(`${scratchFolder()}/state.db`));
  later(() => store.close());
  return store;
});
