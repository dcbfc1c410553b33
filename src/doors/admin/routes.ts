import { WaybillError } from "../../../protocol/errors.ts";
import { problem } from "../respond.ts";
import { callerOf, type Door, expectMethod } from "../visit.ts";
import { acceptDrift, serveDrift } from "./drift.ts";

/** The operator's API. */
export const adminRoutes: Record<string, Door> = {
  "/admin/drift": forAdmins("GET", serveDrift),
  "/admin/drift/:agent/accept": forAdmins("POST", acceptDrift),
};

function forAdmins(method: string, serve: Door["serve"]): Door {
  return {
    async serve(visit) {
      if (!callerOf(visit).admin)
        throw new WaybillError("FORBIDDEN", "This needs the key of a caller with admin: true.");
      expectMethod(visit.c, method);
      const response = await serve(visit);
      response.headers.set("cache-control", "no-store");
      return response;
    },
    refuse: problem,
  };
}
