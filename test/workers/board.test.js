import { describe } from "vitest";
import { sharedBoard } from "../../adapters/workers/shared/board.ts";
import { sharedDocuments } from "../../adapters/workers/shared/documents.ts";
import { boardContract } from "../store/board-contract.js";
import { sharedDocumentsContract } from "../store/documents-contract.js";
import { startWorker } from "../support/worker-runtime.js";

// The path picks an object, so that each case has an empty one.
const script = `export { WaybillObject } from "./index.js";
export default {
  fetch: (request, { WAYBILL }) => WAYBILL.get(WAYBILL.idFromName(new URL(request.url).pathname)).fetch(request),
};`;
const { url } = await startWorker({ script });

/** Two shards' ways to one new object. */
const twice = (connect) => () => {
  const address = `${url}/${crypto.randomUUID()}`;
  const namespace = { idFromName: (name) => name, get: () => ({ fetch: (_, init) => fetch(address, init) }) };
  return [connect(namespace), connect(namespace)];
};

describe("the board", () => boardContract(twice(sharedBoard)));
describe("documents", () => sharedDocumentsContract(twice(sharedDocuments)));
