import { WaybillError } from "../../../protocol/errors.ts";
import type { Caller } from "../../auth/callers/callers.ts";
import { callerOf, type Door, expectMethod } from "../http/request-context.ts";
import { problem } from "../http/respond.ts";
import { drainAgent, listAgents, putAgent, removeAgent, renewAgent, setMember, showAgent } from "./agents.ts";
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
  "/admin/agents/:agent/drain": forRegistrants({ POST: (request) => drainAgent(request, { draining: true }) }),
  "/admin/agents/:agent/undrain": forAdmins({ POST: (request) => drainAgent(request, { draining: false }) }),
  "/admin/agents/:agent/members/:member": forAdmins({
    PUT: (request) => setMember(request, { isMember: true }),
    DELETE: (request) => setMember(request, { isMember: false }),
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
    async serve(request) {
      if (!admits(callerOf(request)))
        throw new WaybillError("FORBIDDEN", `This needs the key of a caller with ${right}.`);
      expectMethod(request.c, ...Object.keys(methods));
      const response = await (methods[request.c.req.method] ?? methods.GET)?.(request);
      if (!response) throw new WaybillError("INTERNAL", "The route has no such method.");
      response.headers.set("cache-control", "no-store");
      return response;
    },
    refuse: problem,
  };
}
