import waybill from "waybill-gateway/workers";

export { WaybillObject } from "waybill-gateway/workers";

export default {
  fetch(request, env) {
    if (new URL(request.url).pathname === "/hello") return new Response("Hello from my own Worker.");
    return waybill.fetch(request, env);
  },
};
