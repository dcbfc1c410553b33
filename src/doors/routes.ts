import type { AgentAdminServices } from "./admin/agents.ts";
import { agentAdminRoutes } from "./admin/agents.ts";
import { driftRoutes } from "./admin/drift.ts";
import type { EscalationServices } from "./admin/escalations.ts";
import { escalationRoutes } from "./admin/escalations.ts";
import type { TaskAdminServices } from "./admin/tasks.ts";
import { taskAdminRoutes } from "./admin/tasks.ts";
import type { BoardServices } from "./board/request.ts";
import { boardRoutes } from "./board/routes.ts";
import { agentListRoutes } from "./cards.ts";
import type { ConsoleServices } from "./console/routes.ts";
import { consoleRoutes } from "./console/routes.ts";
import { json } from "./http/respond.ts";
import type { Operation, Route, RouteGroup } from "./http/route.ts";
import { publicPage } from "./http/route.ts";
import type { InboxServices } from "./inbox.ts";
import { inboxRoutes } from "./inbox.ts";
import type { ProbeServices } from "./probes.ts";
import { probeRoutes } from "./probes.ts";
import type { ProtocolServices } from "./protocols.ts";
import { protocolRoutes } from "./protocols.ts";
import { recordRoutes } from "./records.ts";
import { wellKnownRoutes } from "./well-known.ts";

/** All that the doors need, which is the sum of what each declares. */
export type DoorServices = ProtocolServices &
  AgentAdminServices &
  EscalationServices &
  TaskAdminServices &
  BoardServices &
  InboxServices &
  ConsoleServices &
  ProbeServices;

/** Every address of the gateway. Where two paths match, the earlier wins. */
export const ROUTE_GROUPS: RouteGroup<DoorServices>[] = [
  {
    name: "Protocols",
    description: "A2A and MCP, as their specifications define them.",
    routes: [...protocolRoutes, ...wellKnownRoutes],
  },
  { name: "Agents", description: "What a caller can reach.", routes: agentListRoutes },
  { name: "Records", description: "What was handed over.", routes: recordRoutes },
  { name: "Board", description: "The blackboard: versioned values that agents share.", routes: boardRoutes },
  { name: "Inbox", description: "For the workers that pull an agent's tasks.", routes: inboxRoutes },
  {
    name: "Admin",
    description: "For a caller with `admin: true`.",
    routes: [...agentAdminRoutes, ...driftRoutes, ...escalationRoutes, ...taskAdminRoutes, ...consoleRoutes],
  },
  {
    name: "Service",
    description: "Probes, metrics and descriptions.",
    routes: [
      ...probeRoutes,
      published("/openapi.json", publicPage("getOpenApi", "This document"), async () =>
        (await import("./openapi/document.ts")).openApiDocument(ROUTE_GROUPS),
      ),
      published("/waybill.schema.json", publicPage("getConfigSchema", "The configuration's JSON Schema"), async () =>
        (await import("../config/json-schema.ts")).configJsonSchema(),
      ),
    ],
  },
];

export const ROUTES = ROUTE_GROUPS.flatMap(({ routes }) => routes);

/** A document that tells nothing of one gateway's settings. It is made at its first request. */
function published(path: string, doc: Operation, make: () => Promise<object>): Route {
  let made: object | undefined;
  const serve = async () => {
    made ??= await make();
    return json(made, 200, { "cache-control": "max-age=60" });
  };
  return { method: "GET", path, access: "open", serve, doc };
}
