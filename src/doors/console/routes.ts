/** The console's page, which needs no key and holds no data: all that it shows comes from the admin API. */
import * as z from "zod";
import { WaybillError } from "../../../protocol/errors.ts";
import { check } from "../../../protocol/json.ts";
import { isLocalOnly } from "../../auth/callers/callers.ts";
import type { ConsoleLogins } from "../../auth/callers/console-login.ts";
import { readJson } from "../http/body.ts";
import { type Door, expectMethod, type RequestContext } from "../http/request-context.ts";
import { json, problem } from "../http/respond.ts";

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

export function consoleRoutes(passes: ConsoleLogins): Record<string, Door> {
  return {
    // Its links are relative, so that they hold under any base path and behind any proxy.
    "/console": file("text/html", ({ html }, { c }) =>
      c.req.path.endsWith("/") ? html.replaceAll('="console/', '="') : html,
    ),
    "/console/page.js": file("text/javascript", ({ script }) => script),
    "/console/page.css": file("text/css", ({ style }) => style),
    "/console/icon.svg": file("image/svg+xml", ({ icon }) => icon),
    "/console/login": { isOpen: true, serve: (request) => logIn(request, passes), refuse: problem },
  };
}

function file(type: string, pick: (built: Built, request: RequestContext) => string): Door {
  return {
    isOpen: true,
    async serve(request) {
      expectMethod(request.c, "GET");
      const body = pick(await import("./built.ts"), request);
      return new Response(body, { headers: { "content-type": `${type}; charset=utf-8`, ...HEADERS } });
    },
    refuse: problem,
  };
}

async function logIn(request: RequestContext, passes: ConsoleLogins): Promise<Response> {
  expectMethod(request.c, "POST");
  const key = passes.redeem(check(loginSchema, await readJson(request), "INVALID_PARAMS", "login").token);
  if (!key) {
    const message = "That link was used or has expired. Give an admin key, or restart the gateway for a new link.";
    throw new WaybillError("UNAUTHENTICATED", message);
  }
  // Without callers, the console is the local caller like any client on this machine.
  return json(isLocalOnly(request.core.settings().config) ? {} : { key }, 200, { "cache-control": "no-store" });
}
