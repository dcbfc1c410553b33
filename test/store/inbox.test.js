import { SqliteDriver } from "../../adapters/node/sqlite.ts";
import { SqlStore } from "../../adapters/sql/store.ts";
import { embeddedTransport } from "../../src/inbox/transport.ts";
import { later, scratchFolder } from "../support/cleanup.js";
import { inboxContract, transportContract } from "./inbox-contract.js";

async function open() {
  const store = await SqlStore.open(new SqliteDriver(`${scratchFolder()}/state.db`));
  later(() => store.close());
  return [store.inbox("one"), store.inbox("other")];
}

inboxContract(open);
transportContract(async () => {
  const [store] = await open();
  return { store, transport: embeddedTransport(store) };
});
