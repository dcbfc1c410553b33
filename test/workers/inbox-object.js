// A Worker for tests. It passes a call to the gateway's own object that the path names.
export { WaybillObject } from "../../adapters/workers/object.ts";

export default {
  fetch: (request, { WAYBILL }) => WAYBILL.get(WAYBILL.idFromName(new URL(request.url).pathname)).fetch(request),
};
