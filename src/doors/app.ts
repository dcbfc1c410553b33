import { type Context, Hono } from "hono";
import { WaybillError } from "../../protocol/errors.ts";
import type { AuthServices } from "../auth/callers/authenticator.ts";
import type { Caller } from "../auth/callers/caller.ts";
import { isLocalOnly } from "../auth/callers/callers.ts";
import { checkHost, checkOrigin, isLoopback } from "../auth/callers/host-and-origin.ts";
import { takesAudienceFromHost } from "../auth/callers/resource.ts";
import { narrowedTo } from "../auth/callers/rights.ts";
import { overBudget } from "../io/memory/budget.ts";
import type { Hold } from "../io/memory/hold.ts";
import { isAdminAction, NOBODY, recordAdminAction } from "./http/audit.ts";
import { outflowOf } from "./http/outflow.ts";
import { callerPastProxy } from "./http/proxies.ts";
import {
  callerOf,
  methodNotAllowed,
  mountOf,
  publicError,
  type RequestContext,
  type RequestServices,
} from "./http/request-context.ts";
import { problem } from "./http/respond.ts";
import { cutOnRevocation } from "./http/revocation.ts";
import type { Route } from "./http/route.ts";
import { type DoorServices, ROUTES } from "./routes.ts";

/** Probes skip the host check: they use a node's own name or address, and their replies reveal nothing sensitive. */
const PROBE = /^\/(healthz|readyz)\/?$/;

/** The services that the checks before every handler need. */
interface CheckServices extends RequestServices, AuthServices {
  platform: RequestServices["platform"] & {
    routesByHost?: boolean;
    remoteAddress?(env: unknown): string | undefined;
    hangUp?(env: unknown): void;
  };
}

export type AppServices = CheckServices & DoorServices;

/** The routes of one path, one for each method. */
type PathRoutes = [Route<DoorServices>, ...Route<DoorServices>[]];

/** Serves routes. It uses no middleware, so an app that mounts it keeps its own routes as they are. */
export function createApp(opening: Promise<AppServices>, served: Route<DoorServices>[] = ROUTES): Hono {
  const app = new Hono();
  const opened = opening.catch(() => undefined);
  for (const route of served) {
    const { path } = route;
    const [first, ...others] = served.filter((other) => other.path === path);
    if (route !== first) continue;
    const routes: PathRoutes = [first, ...others];
    // Some clients add a trailing slash, and many would not follow a redirect.
    const variants = path.endsWith("*") ? [path] : [path, `${path}/`];
    for (const variant of variants) app.all(variant, (c) => serveRoute(c, routes, opened));
  }
  app.notFound(() => problem(new WaybillError("NOT_FOUND", "Nothing is here. MCP is at /mcp, and A2A at /a2a.")));
  return app;
}

/** Checks host, origin, login, method and access, and then calls the route's handler. */
async function serveRoute(c: Context, routes: PathRoutes, opened: Promise<AppServices | undefined>): Promise<Response> {
  const asked = c.req.method === "HEAD" ? "GET" : c.req.method;
  const route = routes.find(({ method }) => method === asked || method === "ALL");
  const { access, refuse = problem } = route ?? routes[0];
  const services = await opened;
  if (!services)
    return refuse(new WaybillError("STORE_UNAVAILABLE", "The gateway could not start. Its log says why."), c);
  const { config, callers } = services.settings();
  const { url } = c.req;
  const origin = url.slice(0, url.indexOf("/", "https://".length));
  const pageOrigin = c.req.header("origin");
  const mount = mountOf(c);
  const base = config.publicUrl ?? origin + mount;
  const address = { base, path: c.req.path.slice(mount.length) };
  let caller: Caller | undefined;
  let request: RequestContext<DoorServices> | undefined;
  let response: Response;
  try {
    checkSource(c, origin.slice(origin.indexOf("//") + 2), address.path, services);
    if (pageOrigin !== undefined && asked === "OPTIONS") response = preflight(c);
    else {
      if (access !== "open") caller = await callers.identify(c.req.header("authorization"), address, services);
      const hold = services.overload.openRequest(caller?.name ?? NOBODY);
      request = { c, services, base, path: address.path, caller, hold };
      request.caller = callerPastProxy(request);
      if (url.includes("?")) request.caller = callerInRole(request);
      const isAdminApi = access === "admin" || access === "registrant";
      if (isAdminApi) assertAdmin(callerOf(request), access);
      if (!route) throw methodNotAllowed(routes.map(({ method }) => method));
      if (access === "caller") callerOf(request);
      response = await route.serve(request);
      if (isAdminApi) response.headers.set("cache-control", "no-store");
      assertRoomFor(response, request);
      cutOnRevocation(request, response);
      if (isAdminAction(request)) await recordAdminAction(request, response);
    }
  } catch (error) {
    response = refuse(publicError({ ...address, subject: request?.subject, c, services, caller }, error), c);
  }
  if (request) endAfter(response, c, request.hold, services);
  if (pageOrigin !== undefined && config.allowedOrigins.includes(pageOrigin)) addCorsHeaders(response, pageOrigin);
  return response;
}

/** A whole response takes the place of all that its request has held. A read that made no room for it may be refused. */
function assertRoomFor(response: Response, { c, hold }: RequestContext): void {
  const weight = outflowOf(response)?.weight;
  if (!weight) return;
  if (c.req.method === "GET" && hold.counted === 0 && !hold.tryReserve(weight, "request")) throw overBudget();
  hold.add(-hold.size);
}

/** A request counts as open, and keeps its memory, until its response has been taken or its client has gone. */
function endAfter(response: Response, c: Context, hold: Hold, services: CheckServices): void {
  const end = () => services.overload.closeRequest(hold);
  const outflow = outflowOf(response);
  if (!outflow) {
    end();
    return;
  }
  const { hangUp } = services.platform;
  const { stall } = services.settings().config.limits;
  outflow.onEnd(end);
  // Nobody reads the body of a reply to HEAD.
  if (c.req.method === "HEAD") outflow.cut();
  else outflow.sendTo({ hold, stall, signal: c.req.raw.signal, hangUp: hangUp && (() => hangUp(c.env)) });
}

/** Refuses an unknown host, an origin that is not allowed, or a remote client of a local-only gateway. */
function checkSource(c: Context, host: string, path: string, { settings, platform }: CheckServices): void {
  const { config } = settings();
  const pageOrigin = c.req.header("origin");
  if (!platform.routesByHost && !PROBE.test(path)) checkHost(config, host);
  if (pageOrigin !== undefined) checkOrigin(config, pageOrigin, host);
  // An app that mounts the gateway chooses where to listen, so the start-up checks are repeated here.
  const isRemote = () => !isLoopback(platform.remoteAddress?.(c.env) ?? "localhost");
  if (isLocalOnly(config) && isRemote()) {
    throw new WaybillError("FORBIDDEN", "Without callers, the gateway serves its own machine alone. Add callers.");
  }
  if (takesAudienceFromHost(config) && !platform.routesByHost && isRemote()) {
    throw new WaybillError(
      "FORBIDDEN",
      `To serve other machines with oauth, set ${config.oauth?.signIn ? "publicUrl" : "publicUrl or oauth.audience"}.`,
    );
  }
}

/** `?role=NAME` narrows a request to what that role may do. */
function callerInRole({ c, services, caller }: RequestContext): Caller | undefined {
  const { config } = services.settings();
  const [role, other] = c.req.queries("role") ?? [];
  if (role === undefined || !caller) return caller;
  if (other === undefined && Object.hasOwn(config.roles, role)) return narrowedTo(config, caller, role);
  const held = caller.roles?.length ? `Yours are ${caller.roles.join(", ")}.` : "You have none, so leave it out.";
  throw new WaybillError("FORBIDDEN", `The address must name one role that exists. ${held}`);
}

function assertAdmin({ admin, register = [] }: Caller, access: "admin" | "registrant"): void {
  if (admin || (access === "registrant" && register.length > 0)) return;
  const right = access === "admin" ? "admin: true" : "admin: true or register";
  throw new WaybillError("FORBIDDEN", `This needs the key of a caller with ${right}.`);
}

function preflight({ req }: Context): Response {
  const headers = {
    "access-control-allow-methods": "GET, POST, PUT, DELETE",
    "access-control-allow-headers": req.header("access-control-request-headers") ?? "",
    "access-control-max-age": "600",
  };
  return new Response(null, { status: 204, headers });
}

function addCorsHeaders(response: Response, origin: string): void {
  response.headers.set("access-control-allow-origin", origin);
  response.headers.set("access-control-expose-headers", "*");
  response.headers.append("vary", "Origin");
}
