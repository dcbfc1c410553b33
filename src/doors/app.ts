import { type Context, Hono } from "hono";
import { CARD_PATH } from "../../protocol/a2a/card.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { isLocalOnly } from "../auth/callers/callers.ts";
import type { ConsoleLogins } from "../auth/callers/console-login.ts";
import { checkHost, checkOrigin, isLoopback } from "../auth/callers/host-and-origin.ts";
import { METADATA_PATH, takesAudienceFromHost } from "../auth/callers/resource.ts";
import type { Config } from "../config/schema.ts";
import type { Core } from "../core.ts";
import type { Platform } from "../platform.ts";
import { jsonRpcDoor } from "./a2a/json-rpc.ts";
import { restDoor } from "./a2a/rest.ts";
import { adminRoutes } from "./admin/routes.ts";
import { boardDoor } from "./board/entries.ts";
import { serveAgents, serveCard } from "./cards.ts";
import { consoleRoutes } from "./console/routes.ts";
import { type Door, expectMethod, mountOf, placeOf, publicError, type RequestContext } from "./http/request-context.ts";
import { json, problem } from "./http/respond.ts";
import { cutOnRevocation } from "./http/revocation.ts";
import { inboxRoutes } from "./inbox.ts";
import { createMcpDoor } from "./mcp/door.ts";
import { serveMetrics } from "./metrics.ts";
import { descriptionRoutes } from "./openapi/routes.ts";
import { serveBlob, serveTrail } from "./records.ts";
import { serveResourceMetadata } from "./resource-metadata.ts";

/** Probes reach a gateway under its bare IP address, and learn nothing worth guarding. */
const PROBE = /\/(healthz|readyz)\/?$/;
const IP_ADDRESS = /^([\d.]+|\[[\da-f:.]+\])(:\d+)?$/i;

/** Every address of the gateway. It uses no middleware, so an app that mounts it keeps its own routes as they are. */
export function createApp(
  opening: Promise<Core>,
  platform: Platform,
  passes: ConsoleLogins,
): { app: Hono; closeDoors(): Promise<void> } {
  const app = new Hono();
  const mcpDoor = createMcpDoor();
  let isReady = false;
  const opened = opening.catch(() => undefined);
  opening
    .then(({ directory }) => directory.ready)
    .then(
      () => (isReady = true),
      () => {},
    );

  const routes: Record<string, Door> = {
    "/mcp": mcpDoor,
    "/a2a": jsonRpcDoor,
    // Clients look for the card below whichever URL they are given.
    [`/a2a${CARD_PATH}`]: page(serveCard),
    "/a2a/*": restDoor,
    [CARD_PATH]: page(serveCard),
    "/agents": page(serveAgents),
    "/agents/:agent/mcp": mcpDoor,
    "/agents/:agent/a2a": jsonRpcDoor,
    [`/agents/:agent/a2a${CARD_PATH}`]: page(serveCard),
    "/agents/:agent/a2a/*": restDoor,
    [`/agents/:agent${CARD_PATH}`]: page(serveCard),
    "/.well-known/jwks.json": page(({ core }) => json(core.keyring.jwks, 200, { "cache-control": "max-age=60" })),
    [`${METADATA_PATH}/*`]: { ...page(serveResourceMetadata), isOpen: true },
    "/trails/:task": page(serveTrail),
    "/blobs/:sha256": page(serveBlob),
    "/board/*": boardDoor,
    ...inboxRoutes,
    ...adminRoutes,
    ...descriptionRoutes,
    ...consoleRoutes(passes),
    "/metrics": page(serveMetrics),
    "/healthz": page(() => json({ status: "ok" })),
    "/readyz": page(async ({ core }) => {
      const refusal = await core.refusal();
      if (refusal) return json({ status: refusal.code === "SHUTTING_DOWN" ? "draining" : "store-unavailable" }, 503);
      return isReady ? json({ status: "ready" }) : json({ status: "starting" }, 503);
    }),
  };
  for (const [path, door] of Object.entries(routes)) {
    // Clients add a slash as they please, and many would not follow a redirect.
    const forms = path.endsWith("*") ? [path] : [path, `${path}/`];
    for (const form of forms) app.all(form, (c) => enter(c, door, opened, platform, passes));
  }
  app.notFound(() => problem(new WaybillError("NOT_FOUND", "Nothing is here. MCP is at /mcp, and A2A at /a2a.")));
  return { app, closeDoors: () => mcpDoor.close() };
}

/** One of our own routes, to be read. */
function page(serve: Door["serve"]): Door {
  return {
    serve(request) {
      expectMethod(request.c, "GET");
      return serve(request);
    },
    refuse: problem,
  };
}

/** What every request goes through before its door: host, origin, login. */
async function enter(
  c: Context,
  door: Door,
  opened: Promise<Core | undefined>,
  platform: Platform,
  passes: ConsoleLogins,
): Promise<Response> {
  const core = await opened;
  if (!core)
    return door.refuse(new WaybillError("STORE_UNAVAILABLE", "The gateway could not start. Its log says why."), c);
  const { config, callers } = core.settings();
  const { url } = c.req;
  const origin = url.slice(0, url.indexOf("/", "https://".length));
  const host = origin.slice(origin.indexOf("//") + 2);
  const page = c.req.header("origin");
  const request: RequestContext = {
    c,
    core,
    base: config.publicUrl ?? origin + mountOf(c),
    caller: undefined,
  };

  let response: Response;
  try {
    if (!platform.routesByHost && !(PROBE.test(c.req.path) && IP_ADDRESS.test(host))) checkHost(config, host);
    if (page !== undefined) checkOrigin(config, page, host);
    checkDistance(config, platform, c);
    if (page !== undefined && c.req.method === "OPTIONS") response = preflight(c);
    else {
      const login = c.req.header("authorization");
      if (!door.isOpen)
        request.caller = passes.identify(login) ?? (await callers.identify(login, placeOf(request), core));
      response = await door.serve(request);
      cutOnRevocation(request, response);
    }
  } catch (error) {
    response = door.refuse(publicError(request, error), c);
  } finally {
    core.throttle.load.release(c);
  }
  return page !== undefined && config.allowedOrigins.includes(page) ? shareWith(page, response) : response;
}

/** An app that mounts the gateway chooses where to listen, so what start-up checks is checked here again. */
function checkDistance(config: Config, platform: Platform, c: Context): void {
  const isRemote = () => !isLoopback(platform.remoteAddress?.(c.env) ?? "localhost");
  if (isLocalOnly(config) && isRemote()) {
    throw new WaybillError("FORBIDDEN", "Without callers, the gateway serves its own machine alone. Add callers.");
  }
  if (takesAudienceFromHost(config) && !platform.routesByHost && isRemote()) {
    throw new WaybillError("FORBIDDEN", "To serve other machines with oauth, set publicUrl or oauth.audience.");
  }
}

function preflight({ req }: Context): Response {
  const headers = {
    "access-control-allow-methods": "GET, POST, PUT, DELETE",
    "access-control-allow-headers": req.header("access-control-request-headers") ?? "",
    "access-control-max-age": "600",
  };
  return new Response(null, { status: 204, headers });
}

function shareWith(origin: string, response: Response): Response {
  response.headers.set("access-control-allow-origin", origin);
  response.headers.set("access-control-expose-headers", "*");
  response.headers.append("vary", "Origin");
  return response;
}
