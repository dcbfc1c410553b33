import type { Context } from "hono";
import { basePath, baseRoutePath } from "hono/route";
import { messageOf, WaybillError } from "../../../protocol/errors.ts";
import type { AgentDirectory } from "../../agents/directory.ts";
import type { Caller } from "../../auth/callers/caller.ts";
import type { Grants } from "../../auth/callers/grants.ts";
import type { Revocations } from "../../auth/callers/issued/revocations.ts";
import type { RequestAddress } from "../../auth/callers/resource.ts";
import { visibleGrantsOf } from "../../auth/delegation-rights.ts";
import type { Submission } from "../../dispatch/intake.ts";
import type { OverloadGuard } from "../../dispatch/limits/overload.ts";
import { concealError } from "../../dispatch/peers/concealment.ts";
import type { Log } from "../../io/log.ts";
import type { MemoryBudget } from "../../io/memory/budget.ts";
import type { Hold } from "../../io/memory/hold.ts";
import { readContext } from "../../io/trace-context.ts";
import type { Telemetry } from "../../reporting/telemetry/telemetry.ts";
import type { Settings } from "../../settings.ts";
import { type AuditServices, recordRefusal } from "./audit.ts";

/** The services that every request needs. Each door declares its additional ones. */
export interface RequestServices extends AuditServices {
  settings(): Settings;
  directory: AgentDirectory;
  revocations: Pick<Revocations, "onChange">;
  overload: OverloadGuard;
  memory: MemoryBudget;
  platform: AuditServices["platform"] & { onHangUp?(env: unknown, listener: () => void): boolean };
  telemetry: Pick<Telemetry, "refused">;
  log: Log;
}

/** One request that has passed the checks of host and origin. */
export interface RequestContext<Services = unknown> extends RequestAddress {
  c: Context;
  services: RequestServices & Services;
  /** Undefined if the request has no key where one is needed. */
  caller: Caller | undefined;
  /** The memory that the request takes, until its response has been sent. */
  hold: Hold;
  /** The agent that a gRPC message names, since its path has no room for one. */
  tenant?: string;
  /** For the audit log: the skill that the body names, or whom an admin's action is about. */
  subject?: string;
  /** Whether its reply ends by itself with the login, and so is not cut. */
  endsWithLogin?: boolean;
}

export function callerOf(request: RequestContext): Caller {
  if (request.caller) return request.caller;
  throw request.services.settings().callers.missingLogin(request);
}

/** A parameter that the route's path always has. */
export function paramOf({ c }: RequestContext, name: string): string {
  return c.req.param(name) ?? "";
}

/** The fields of a submission that come from its HTTP request. */
export function senderOf(request: RequestContext): Pick<Submission, "caller" | "base" | "trace"> & { hold: Hold } {
  const { req } = request.c;
  const traceparent = req.header("traceparent");
  const trace = traceparent ? readContext({ traceparent, tracestate: req.header("tracestate") }) : undefined;
  return { caller: callerOf(request), base: request.base, trace, hold: request.hold };
}

/** Calls the listener if the client disconnects before it has its response, or at once if it already has. */
export function onHangUp({ c, services }: RequestContext, listener: () => void): void {
  if (services.platform.onHangUp?.(c.env, listener)) return;
  const { signal } = c.req.raw;
  if (signal.aborted) listener();
  else signal.addEventListener("abort", listener, { once: true });
}

/** The agents and skills that a caller may see and name. `Tasks` decides which of them a message may go to. */
export function visibleGrants(request: RequestContext): Grants {
  return visibleGrantsOf(request.services.settings().config, callerOf(request));
}

/** The path under which an app has mounted the gateway. At the root it is empty. */
export function mountOf(c: Context): string {
  // `basePath` keeps a record for each request, which the usual case can do without.
  return baseRoutePath(c) === "/" ? "" : basePath(c).replace(/\/$/, "");
}

/** The agent that a request names, if any. Throws NOT_FOUND for one that the caller may not see. */
export function agentOf(request: RequestContext): string | undefined {
  const name = request.c.req.param("agent") ?? request.tenant;
  if (name === undefined || (request.services.directory.catalog.has(name) && visibleGrants(request).reveals(name)))
    return name;
  throw noSuchAgent(name);
}

export function noSuchAgent(name: string): WaybillError {
  return new WaybillError("NOT_FOUND", `There is no agent ${JSON.stringify(name.slice(0, 64))}. /agents lists them.`);
}

export function methodNotAllowed(methods: string[]): WaybillError {
  return new WaybillError("METHOD_NOT_ALLOWED", `This address takes ${methods.join(" or ")}.`, {
    reason: methods.join(", "),
  });
}

/** Converts anything thrown to an error that a caller may see (no secrets, no stack), and counts the refusal. */
export function publicError(
  request: Pick<RequestContext, "c" | "path" | "subject" | "services" | "caller">,
  error: unknown,
): WaybillError {
  const { services, caller } = request;
  recordRefusal(request, error);
  services.telemetry.refused(error instanceof WaybillError ? error.code : "INTERNAL");
  if (error instanceof WaybillError) {
    const secrets = caller?.credential ? [caller.credential] : [];
    const { config, boundary } = services.settings();
    const isPeer = caller !== undefined && Object.hasOwn(config.peers, caller.name);
    const message = boundary.strip(isPeer ? concealError(config, caller.name, error) : error.message, {
      secrets,
    }).value;
    return message === error.message ? error : new WaybillError(error.code, message, error);
  }
  services.log("error", `A request failed: ${messageOf(error)}`, {
    stack: error instanceof Error ? error.stack : undefined,
  });
  return new WaybillError("INTERNAL", "The gateway failed at this request. Its log says why.");
}
