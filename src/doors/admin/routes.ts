import { WaybillError } from "../../../protocol/errors.ts";
import type { Caller } from "../../auth/callers/callers.ts";
import { callerOf, type Door, expectMethod } from "../http/request-context.ts";
import { problem } from "../http/respond.ts";
import { drainAgent, listAgents, putAgent, removeAgent, renewAgent, seatMember, showAgent } from "./agents.ts";
import { showCard } from "./card.ts";
import { acceptDrift, serveDrift } from "./drift.ts";
import { listEscalations, resolveEscalation } from "./escalations.ts";
import { listTasks, showTask } from "./tasks.ts";

type Methods = Record<string, Door["serve"]>;

/** The operator's API. */
export const adminRoutes: Record<string, Door> = {
  "/admin/agents": forRegistrants({ GET: listAgents }),
  "/admin/agents/:agent": forRegistrants({ GET: showAgent, PUT: putAgent, DELETE: removeAgent }),
  "/admin/agents/:agent/card": forAdmins({ GET: showCard }),
  "/admin/agents/:agent/renew": forRegistrants({ POST: renewAgent }),
  "/admin/agents/:agent/drain": forRegistrants({ POST: (visit) => drainAgent(visit, { draining: true }) }),
  "/admin/agents/:agent/undrain": forAdmins({ POST: (visit) => drainAgent(visit, { draining: false }) }),
  "/admin/agents/:agent/members/:member": forAdmins({
    PUT: (visit) => seatMember(visit, { isMember: true }),
    DELETE: (visit) => seatMember(visit, { isMember: false }),
  }),
  "/admin/drift": forAdmins({ GET: serveDrift }),
  "/admin/drift/:agent/accept": forAdmins({ POST: acceptDrift }),
  "/admin/escalations": forAdmins({ GET: listEscalations }),
  "/admin/escalations/:task": forAdmins({ POST: resolveEscalation }),
  "/admin/tasks": forAdmins({ GET: listTasks }),
  "/admin/tasks/:task": forAdmins({ GET: showTask }),
};

function forAdmins(methods: Methods): Door {
  return restricted(methods, "admin: true", ({ admin }) => admin);
}

function forRegistrants(methods: Methods): Door {
  return restricted(methods, "admin: true or register", ({ admin, register = [] }) => admin || register.length > 0);
}

function restricted(methods: Methods, right: string, admits: (caller: Caller) => boolean): Door {
  return {
    async serve(visit) {
      if (!admits(callerOf(visit)))
        throw new WaybillError("FORBIDDEN", `This needs the key of a caller with ${right}.`);
      expectMethod(visit.c, ...Object.keys(methods));
      const response = await (methods[visit.c.req.method] ?? methods.GET)?.(visit);
      if (!response) throw new WaybillError("INTERNAL", "The route has no such method.");
      response.headers.set("cache-control", "no-store");
      return response;
    },
    refuse: problem,
  };
}
