import { sharedInbox } from "../../adapters/workers/inbox.ts";
import { embeddedTransport } from "../../src/inbox/transport.ts";
import { inboxContract, transportContract } from "../store/inbox-contract.js";
import { startWorker } from "../support/worker-runtime.js";
import { build } from "./build.js";

const { url } = await startWorker({ script: await build("inbox-object", "test/workers/inbox-object.js") });
const namespace = { idFromName: (name) => name, get: (id) => ({ fetch: (_, init) => fetch(`${url}/${id}`, init) }) };
const open = () => sharedInbox(namespace, crypto.randomUUID());

inboxContract(() => [open(), open()]);
transportContract(() => {
  const store = open();
  return { store, transport: embeddedTransport(store) };
});
