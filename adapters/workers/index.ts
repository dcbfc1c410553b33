import { serve } from "./worker.ts";

export { WaybillObject } from "./object.ts";

/** The Worker. It needs `WaybillObject` bound as `WAYBILL`. */
export default { fetch: serve };
