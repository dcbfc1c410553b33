import { credentialAdminRoutes } from "./account/credentials-api.ts";
import { accountRoutes } from "./account/routes.ts";
import type { AccountServices } from "./account/visit.ts";
import { type AgentAdminServices, agentAdminRoutes } from "./admin/agents.ts";
import type { ApiKeyServices } from "./admin/api-keys.ts";
import { apiKeyRoutes } from "./admin/api-keys.ts";
import type { ApprovalServices } from "./admin/approvals.ts";
import { approvalRoutes } from "./admin/approvals.ts";
import { type AuditAdminServices, auditRoutes } from "./admin/audit.ts";
import { driftRoutes } from "./admin/drift.ts";
import { type EscalationServices, escalationRoutes } from "./admin/escalations.ts";
import type { OverviewServices } from "./admin/overview.ts";
import { overviewRoutes } from "./admin/overview.ts";
import { rolesRoute } from "./admin/roles.ts";
import { skillRoutes } from "./admin/skills.ts";
import { type TaskAdminServices, taskAdminRoutes } from "./admin/tasks.ts";
import { usageRoute } from "./admin/usage.ts";
import type { BoardServices } from "./board/request.ts";
import { boardRoutes } from "./board/routes.ts";
import { agentListRoutes } from "./cards.ts";
import { type ConsoleServices, consoleRoutes } from "./console/routes.ts";
import { json } from "./http/respond.ts";
import { publicPage, type Route, type RouteGroup, route } from "./http/route.ts";
import { type InboxServices, inboxRoutes } from "./inbox.ts";
import { type ProbeServices, probeRoutes } from "./probes.ts";
import { type ProtocolServices, protocolRoutes } from "./protocols.ts";
import { recordRoutes } from "./records.ts";
import { signInRoutes } from "./sign-in/routes.ts";
import { wellKnownRoutes } from "./well-known.ts";

/** The services of all doors together. */
export type DoorServices = ProtocolServices &
  AgentAdminServices &
  ApprovalServices &
  AuditAdminServices &
  EscalationServices &
  OverviewServices &
  TaskAdminServices &
  BoardServices &
  InboxServices &
  ApiKeyServices &
  AccountServices &
  ConsoleServices &
  ProbeServices;

/** Every route of the gateway. Where two paths match, the earlier wins. */
export const ROUTE_GROUPS: RouteGroup<DoorServices>[] = [
  {
    name: "Protocols",
    description: "A2A and MCP, as their specifications define them.",
    routes: [...protocolRoutes, ...wellKnownRoutes],
  },
  {
    name: "Sign-in",
    description: "The gateway as an OAuth authorization server, with `oauth.signIn`.",
    routes: signInRoutes,
  },
  { name: "Account", description: "A person's own page, and their logins at agents.", routes: accountRoutes },
  { name: "Agents", description: "What a caller can reach.", routes: agentListRoutes },
  { name: "Records", description: "What was handed over.", routes: recordRoutes },
  { name: "Board", description: "The blackboard: versioned values that agents share.", routes: boardRoutes },
  { name: "Inbox", description: "For the workers that pull an agent's tasks.", routes: inboxRoutes },
  {
    name: "Admin",
    description: "For a caller with `admin: true`.",
    routes: [
      ...agentAdminRoutes,
      ...skillRoutes,
      ...driftRoutes,
      ...approvalRoutes,
      ...escalationRoutes,
      ...taskAdminRoutes,
      ...auditRoutes,
      ...overviewRoutes,
      usageRoute,
      ...apiKeyRoutes,
      rolesRoute,
      ...credentialAdminRoutes,
      ...consoleRoutes,
    ],
  },
  {
    name: "Service",
    description: "Probes, metrics and descriptions.",
    routes: [
      ...probeRoutes,
      route.open.get("/openapi.json", cachedJson(openApi), publicPage("getOpenApi", "This document")),
      route.open.get(
        "/waybill.schema.json",
        cachedJson(configSchema),
        publicPage("getConfigSchema", "The configuration's JSON Schema"),
      ),
    ],
  },
];

export const ROUTES = ROUTE_GROUPS.flatMap(({ routes }) => routes);

async function openApi(): Promise<object> {
  return (await import("./openapi/document.ts")).openApiDocument(ROUTE_GROUPS);
}

async function configSchema(): Promise<object> {
  return (await import("../config/json-schema.ts")).configJsonSchema();
}

/** Serves a document that is the same for every gateway. It is built at the first request. */
function cachedJson(build: () => Promise<object>): Route["serve"] {
  let document: object | undefined;
  return async () => {
    document ??= await build();
    return json(document, 200, { "cache-control": "max-age=60" });
  };
}
