/** A stream or a call may outlast the login that opened it, so it ends when that login expires or is revoked. */

import { isUnder } from "../../../protocol/board-keys.ts";
import { timerDelay } from "../../../protocol/timers.ts";
import type { Caller } from "../../auth/callers/caller.ts";
import { outflowOf } from "./outflow.ts";
import type { RequestContext, RequestServices } from "./request-context.ts";

/** A token is accepted a little past its expiry, and a stream opened that late must still name its task. */
const MIN_STREAM_MS = 1000;
/** A call gets the clock skew that a new request would get, so that a token's last moment fails no quick call. */
const CALL_GRACE_MS = 5000;

/** Whether a request's login has expired or was revoked. */
export function isLoggedOut({ services, caller }: RequestContext): boolean {
  return caller !== undefined && (Date.now() >= (caller.expiresAt ?? Infinity) || isRevoked(services, caller));
}

/** After an accepted reload, a stream follows its caller's new rights. After a refused one, any loss ends it. */
function isRevoked(services: RequestServices, caller: Caller): boolean {
  const { callers, config } = services.settings();
  const renewed = callers.renew(caller);
  return !renewed || (config.isNarrowed === true && !hasRightsOf(renewed, caller));
}

function hasRightsOf(now: Caller, before: Caller): boolean {
  const keepsBoard = (["read", "write"] as const).every((right) =>
    (before.board?.[right] ?? []).every((prefix) => now.board?.[right].some((wide) => isUnder(prefix, wide))),
  );
  const keepsPools = (before.register ?? []).every((pool) => now.register?.includes(pool));
  return keepsBoard && keepsPools && (now.admin || !before.admin) && now.grants.includes(before.grants);
}

/** Calls the listener when the caller is revoked, or at the time `end`, until the returned function is called. */
function onLogout(services: RequestServices, caller: Caller, end: number, listener: () => void): () => void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  // A timer may fire early, and can't be set for longer than 24 days.
  const wait = () => {
    timer = setTimeout(() => (Date.now() < end ? wait() : listener()), timerDelay(Math.max(0, end - Date.now())));
  };
  if (end < Infinity) wait();
  const check = () => isRevoked(services, caller) && listener();
  const stops = [services.directory.onChange(check), services.revocations.onChange(check)];
  return () => {
    clearTimeout(timer);
    for (const stop of stops) stop();
  };
}

function onStreamLogout(services: RequestServices, caller: Caller, listener: () => void): () => void {
  // The login may have been revoked while the request was read.
  const expiry = Math.max(caller.expiresAt ?? Infinity, Date.now() + MIN_STREAM_MS);
  return onLogout(services, caller, isRevoked(services, caller) ? 0 : expiry, listener);
}

/**
 * Waits for a call's outcome, and calls `giveUp` if the login ends first. The call must then answer with its task as
 * it stands, and not with a 401, on which a client would log in again and repeat the work.
 */
export async function whileLoggedIn<T>(request: RequestContext, outcome: Promise<T>, giveUp: () => void): Promise<T> {
  const { services, caller } = request;
  const stop = caller && onLogout(services, caller, (caller.expiresAt ?? Infinity) + CALL_GRACE_MS, giveUp);
  request.endsWithLogin = true;
  try {
    return await outcome;
  } finally {
    stop?.();
  }
}

export function cutOnRevocation(request: RequestContext, response: Response): void {
  const { services, caller } = request;
  const stream = outflowOf(response);
  if (!stream?.isStream || !caller) return;
  stream.onEnd(onStreamLogout(services, caller, () => request.endsWithLogin || stream.cut()));
}
