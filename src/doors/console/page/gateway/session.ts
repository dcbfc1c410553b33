/** Who is signed in: by a key, by the start-up link, or through the identity provider. */
import { signal } from "@preact/signals";
import { messageOf } from "../../../../../protocol/errors.ts";
import { sleep } from "../../../../../protocol/timers.ts";
import type { ConsoleSession } from "../../session.ts";
import { replace } from "../address.ts";
import { ApiError, adminKey, get, hasCredential, hasStatus, post, remove } from "./api.ts";
import { findIssuer, finishSignIn, isSignedIn, signOut } from "./oauth.ts";

const RETRY_MS = 2000;
const TIMEOUT_MS = 5000;

export interface SignedOut {
  state: "out";
  /** Why the last key, link or sign-in was refused. */
  reason?: string;
  /** Whether that was a person whom the gateway knows, and who has an account page. */
  hasAccount: boolean;
  /** Set if people can sign in with their accounts. */
  issuer?: string;
}

export const session = signal<{ state: "unknown"; problem?: string } | SignedOut | ({ state: "in" } & ConsoleSession)>({
  state: "unknown",
});

export function signedIn(): ConsoleSession | undefined {
  return session.value.state === "in" ? session.value : undefined;
}

/** Takes up whatever credential the address or the tab has. It waits for a gateway that is not there. */
export async function resumeSession(): Promise<void> {
  const refused = await finishSignIn().then(redeemToken).catch(messageOf);
  for (;;) {
    const hadCredential = hasCredential();
    try {
      return await enter();
    } catch (error) {
      if (hasStatus(error, 401, 403)) return lockOut(error, refused || (hadCredential ? error.message : ""));
      session.value = { state: "unknown", problem: messageOf(error) };
      await sleep(RETRY_MS);
    }
  }
}

export async function signInWithKey(key: string): Promise<void> {
  adminKey.set(key);
  await enter().catch((error: unknown) => {
    adminKey.forget();
    throw error;
  });
}

/** If the gateway can't be told, the tab still forgets its key. */
export async function endSession(): Promise<void> {
  const told = adminKey.get() === null ? undefined : remove("console/session");
  const problem = told?.catch((error: unknown) => (hasStatus(error, 401) ? undefined : error));
  await lockOut(undefined, "");
  if (!(await problem) || session.value.state !== "out") return;
  const reason =
    "This tab is signed out, but the gateway could not be told. The key of a start-up link may still work.";
  session.value = { ...session.value, reason };
}

export async function lockOut(error: ApiError | undefined, reason = error?.message): Promise<void> {
  const hasAccount = error?.status === 403 && isSignedIn();
  adminKey.forget();
  signOut();
  session.value = { state: "unknown" };
  session.value = { state: "out", reason, hasAccount, issuer: await findIssuer() };
}

async function enter(): Promise<void> {
  const known = await get<ConsoleSession | null>("console/session", AbortSignal.timeout(TIMEOUT_MS));
  if (!known) throw new ApiError(401, "The key is not known.");
  session.value = { state: "in", ...known };
}

/** Exchanges the token in a start-up link for a key. */
async function redeemToken(): Promise<void> {
  const token = /^#token=(.*)/.exec(location.hash)?.[1];
  if (token === undefined) return;
  replace("#/");
  adminKey.set((await post<{ key: string }>("console/login", { token })).key);
}
