import { sharedBoard } from "../../adapters/workers/shared/board.ts";
import { boardContract } from "../store/board-contract.js";
import { startWorker } from "../support/worker-runtime.js";

// The path picks an object, so that each case has an empty board.
const script = `export { WaybillObject } from "./index.js";
export default {
  fetch: (request, { WAYBILL }) => WAYBILL.get(WAYBILL.idFromName(new URL(request.url).pathname)).fetch(request),
};`;
const { url } = await startWorker({ script });

boardContract(() => {
  const address = `${url}/${crypto.randomUUID()}`;
  const namespace = { idFromName: (name) => name, get: () => ({ fetch: (_, init) => fetch(address, init) }) };
  return [sharedBoard(namespace), sharedBoard(namespace)];
});
