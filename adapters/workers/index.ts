import type { Bindings } from "./runtime.ts";

export { WaybillObject } from "./object.ts";

/** The Worker. It needs `WaybillObject` bound as `WAYBILL`. */
export default {
  fetch(request: Request, { WAYBILL }: Bindings): Promise<Response> {
    return WAYBILL.get(WAYBILL.idFromName("gateway")).fetch(request);
  },
};
