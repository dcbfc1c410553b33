/** Signs a person in through the gateway's own authorization server (`oauth.signIn`). The tokens stay in this tab. */

import { replace } from "../address.ts";

export const BASE = new URL("..", import.meta.url);

const CLIENT_ID = "console";
/** A token is renewed once this share of its life has passed. */
const RENEW_AT = 0.75;
const ISSUER_TIMEOUT_MS = 5000;

interface Login {
  accessToken: string;
  refreshToken: string;
  renewAt: number;
}

/** A sign-in while the browser is away. `view` is the fragment to return to. */
interface Pending {
  issuer: string;
  state: string;
  verifier: string;
  view: string;
}

/** The gateway has refused a code or a refresh token, so another try is of no use. */
class Refusal extends Error {}

const login = tabItem<Login>("login");
const pending = tabItem<Pending>("pending sign-in");
let refreshing: Promise<void> | undefined;

/** Returns undefined if the gateway signs nobody in. */
export async function findIssuer(): Promise<string | undefined> {
  const signal = AbortSignal.timeout(ISSUER_TIMEOUT_MS);
  const response = await fetch(new URL(".well-known/oauth-authorization-server", BASE), { signal }).catch(
    () => undefined,
  );
  const metadata: { issuer?: string } | undefined = await response?.json().catch(() => undefined);
  return metadata?.issuer;
}

export function isSignedIn(): boolean {
  return login.get() !== undefined;
}

/** Leaves the page. */
export async function beginSignIn(issuer: string): Promise<void> {
  // The answer goes to the public address, where this origin's storage could not be read.
  if (new URL(issuer).origin !== location.origin) return location.assign(`${issuer}/console${location.hash}`);
  const [state, verifier] = [crypto.randomUUID(), crypto.randomUUID() + crypto.randomUUID()];
  pending.set({ issuer, state, verifier, view: location.hash });
  const query = new URLSearchParams({
    response_type: "code",
    client_id: CLIENT_ID,
    redirect_uri: `${issuer}/console`,
    state,
    code_challenge: await challengeFor(verifier),
    code_challenge_method: "S256",
  });
  location.assign(`${issuer}/oauth/authorize?${query}`);
}

/** Redeems the answer in the address bar, if there is one. */
export async function finishSignIn(): Promise<void> {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("code") && !answer.has("error")) return;
  const begun = pending.get();
  const isOurs = begun?.state === answer.get("state") && begun.issuer === answer.get("iss");
  replace(isOurs ? begun.view : "");
  if (!isOurs) throw new Error("That sign-in was not begun in this tab. Sign in again.");
  pending.forget();
  const code = answer.get("code");
  if (code === null) throw new Error(answer.get("error_description") ?? "The sign-in was refused.");
  const proof = { code, code_verifier: begun.verifier, redirect_uri: `${begun.issuer}/console` };
  login.set(await requestTokens({ grant_type: "authorization_code", ...proof }));
}

/** Renews the token first if it is due, or is the one that was `refused`. Returns undefined once the login has ended. */
export async function accessToken(refused?: string): Promise<string | undefined> {
  const held = login.get();
  const isRefused = held?.accessToken === refused;
  if (held && (isRefused || Date.now() >= held.renewAt)) {
    // A refresh token works once, so parallel requests share one refresh.
    refreshing ??= refresh(held).finally(() => (refreshing = undefined));
    // While the identity provider is down, a token that is only due may still work.
    await refreshing.catch((error: unknown) => isRefused && Promise.reject(error));
  }
  return login.get()?.accessToken;
}

export function signOut(): void {
  const token = login.get()?.refreshToken;
  login.forget();
  if (token) post("oauth/revoke", { token }).catch(() => {});
}

async function refresh({ refreshToken }: Login): Promise<void> {
  try {
    const renewed = await requestTokens({ grant_type: "refresh_token", refresh_token: refreshToken });
    // The person may have signed out meanwhile.
    if (isSignedIn()) login.set(renewed);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    login.forget();
  }
}

async function requestTokens(grant: Record<string, string>): Promise<Login> {
  const response = await post("oauth/token", grant).catch(() => undefined);
  const reply: { access_token: string; refresh_token: string; expires_in: number; error_description?: string } =
    await response?.json().catch(() => undefined);
  if (!response?.ok || !reply) {
    const message = reply?.error_description ?? "The gateway does not answer. Check that it is running.";
    throw response && [400, 401, 404].includes(response.status) ? new Refusal(message) : new Error(message);
  }
  const renewAt = Date.now() + RENEW_AT * reply.expires_in * 1000;
  return { accessToken: reply.access_token, refreshToken: reply.refresh_token, renewAt };
}

/** `keepalive` lets a revocation outlast the tab. */
function post(path: string, fields: Record<string, string>): Promise<Response> {
  const body = new URLSearchParams({ client_id: CLIENT_ID, ...fields });
  return fetch(new URL(path, BASE), { method: "POST", body, keepalive: true });
}

async function challengeFor(verifier: string): Promise<string> {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier));
  const base64 = btoa(String.fromCharCode(...new Uint8Array(digest)));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

function tabItem<Value>(name: string) {
  const key = `waybill ${BASE.pathname} ${name}`;
  return {
    get: (): Value | undefined => JSON.parse(sessionStorage.getItem(key) ?? "null") ?? undefined,
    set: (value: Value) => sessionStorage.setItem(key, JSON.stringify(value)),
    forget: () => sessionStorage.removeItem(key),
  };
}
