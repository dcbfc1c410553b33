import { toA2aError } from "../../../protocol/a2a/errors.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { httpStatusOf, idOf, parseRequest, type RpcId } from "../../../protocol/jsonrpc.ts";
import { readJson } from "../body.ts";
import { json, refusalHeaders } from "../respond.ts";
import { agentOf, callerOf, type Door, expectMethod, publicError } from "../visit.ts";
import { OPERATIONS } from "./operations.ts";

/** A2A over JSON-RPC. */
export const a2aDoor: Door = {
  async serve(visit) {
    const { req } = visit.c;
    expectMethod(visit.c, "POST");
    callerOf(visit);
    agentOf(visit);
    const body = await readJson(visit);
    try {
      const { method, params } = parseRequest(body);
      const version = req.header("a2a-version");
      if (version && !/^1\.0(\.|$)/.test(version)) {
        throw new WaybillError("VERSION_NOT_SUPPORTED", "This address speaks A2A 1.0. Send A2A-Version: 1.0.");
      }
      const operation = OPERATIONS.get(method);
      if (!operation) {
        throw new WaybillError(
          "METHOD_NOT_FOUND",
          `There is no such method. There are ${[...OPERATIONS.keys()].join(", ")}.`,
        );
      }
      return json({ jsonrpc: "2.0", id: idOf(body), result: await operation(visit, params) });
    } catch (error) {
      return refuse(publicError(visit, error), idOf(body));
    }
  },
  refuse: (error) => refuse(error, null),
};

function refuse(error: WaybillError, id: RpcId | null): Response {
  return json({ jsonrpc: "2.0", id, error: toA2aError(error) }, httpStatusOf(error), refusalHeaders(error));
}
