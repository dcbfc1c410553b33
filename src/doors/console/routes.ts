/** The console's page, which needs no key and holds no data: all that it shows comes from the admin API. */

import * as z from "zod";
import { sha256 } from "../../../protocol/encoding.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { CONSOLE_CALLER, type ConsoleLogins } from "../../auth/callers/console-login.ts";
import type { Revocations } from "../../auth/callers/issued/revocations.ts";
import type { Approvals } from "../../dispatch/policies/approvals.ts";
import { recordLogin } from "../http/audit.ts";
import { readParams } from "../http/body.ts";
import { assertDirect, type SocketServices } from "../http/proxies.ts";
import type { RequestContext } from "../http/request-context.ts";
import { callerOf } from "../http/request-context.ts";
import { json, NO_STORE } from "../http/respond.ts";
import type { Route } from "../http/route.ts";
import type { ConsoleSession } from "./session.ts";

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  "content-security-policy": POLICY.join("; "),
  "x-content-type-options": "nosniff",
  "x-frame-options": "DENY",
  "cross-origin-opener-policy": "same-origin",
  "referrer-policy": "same-origin",
  "cache-control": "no-cache",
};

const loginSchema = z.strictObject({ token: z.string().max(100) });

type Built = typeof import("./built.ts");

export interface ConsoleServices extends SocketServices {
  consoleLogins: ConsoleLogins;
  approvals: Approvals;
  revocations: Revocations;
}

export const consoleRoutes: Route<ConsoleServices>[] = [
  // The page's links are relative, so that they work under any base path and behind any proxy.
  file("/console", "text/html", ({ html }, { c }) =>
    c.req.path.endsWith("/") ? html.replaceAll('="console/', '="') : html,
  ),
  file("/console/page.js", "text/javascript", ({ script }) => script),
  file("/console/page.css", "text/css", ({ style }) => style),
  file("/console/icon.svg", "image/svg+xml", ({ icon }) => icon),
  { method: "POST", path: "/console/login", access: "open", serve: logIn },
  { method: "GET", path: "/console/session", access: "optional", serve: showSession },
  { method: "DELETE", path: "/console/session", access: "caller", serve: logOut },
];

function file(path: string, type: string, pick: (built: Built, request: RequestContext) => string): Route {
  const serve = async (request: RequestContext) => {
    const body = pick(await import("./built.ts"), request);
    return new Response(body, { headers: { "content-type": `${type}; charset=utf-8`, ...HEADERS } });
  };
  return { method: "GET", path, access: "open", serve };
}

async function logIn(request: RequestContext<ConsoleServices>): Promise<Response> {
  assertDirect(request);
  const { token } = await readParams(request, loginSchema, "login");
  const key = request.services.consoleLogins.redeem(token);
  if (!key) {
    const message = "That link was used or has expired. Give an admin key, or restart the gateway for a new link.";
    throw new WaybillError("UNAUTHENTICATED", message);
  }
  recordLogin(request, { actor: CONSOLE_CALLER, target: "/console" });
  return json({ key }, 200, NO_STORE);
}

/** Someone who has only opened the page gets null, and so is no failed login in the audit log. */
function showSession({ caller, services }: RequestContext<ConsoleServices>): Response {
  if (!caller?.credential && !caller?.admin) return json(null, 200, NO_STORE);
  if (!services.approvals.isApprover(caller) || caller.isForOneDoor) {
    throw new WaybillError(
      "FORBIDDEN",
      "The console is for callers with admin: true, and for those who approve calls.",
    );
  }
  const { name, displayName, admin: isAdmin } = caller;
  return json({ name, displayName, isAdmin } satisfies ConsoleSession, 200, NO_STORE);
}

/** Ends the key of a start-up link, and the streams that it has open. Any other key is not the console's to end. */
async function logOut(request: RequestContext<ConsoleServices>): Promise<Response> {
  const { consoleLogins, revocations } = request.services;
  const { credential = "" } = callerOf(request);
  if (consoleLogins.end(credential)) await revocations.add(await sha256(credential));
  return new Response(null, { status: 204 });
}
