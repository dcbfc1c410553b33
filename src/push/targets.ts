/** Where a task's updates are pushed. A target's URL and credentials are kept in the vault, and nowhere else. */
import * as z from "zod";
import type { PushConfig } from "../../protocol/a2a/requests.ts";
import type { A2aVersion } from "../../protocol/a2a/versions.ts";
import { newId } from "../../protocol/encoding.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { Vault } from "../keys/vault.ts";
import type { PushTarget } from "../tasks/task.ts";

const webhook = z.object({
  /** The version that registered it, and so the one that it can read. */
  version: z.enum(["1.0", "0.3"]),
  url: z.string(),
  token: z.string().optional(),
  authentication: z.object({ scheme: z.string().optional(), credentials: z.string().optional() }).optional(),
});

export type Webhook = z.infer<typeof webhook>;

/** The one check of where we may push. It runs when a target is registered, and again before each attempt. */
export function checkPushUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "https:" && url?.protocol !== "http:") {
    throw new WaybillError("INVALID_PARAMS", "A push URL must be an absolute http or https URL.");
  }
  if (url.username || url.password) {
    throw new WaybillError("INVALID_PARAMS", "A push URL can't hold a login. Put that under authentication.");
  }
  return url;
}

export async function lockTarget(vault: Vault, config: PushConfig, version: A2aVersion): Promise<PushTarget> {
  const { id = newId(), url, token, authentication } = config;
  checkPushUrl(url);
  return { id, config: await vault.lock<JsonObject>({ version, url, token, authentication } satisfies Webhook) };
}

export async function unlockTarget(vault: Vault, { config }: PushTarget): Promise<Webhook> {
  return webhook.parse(await vault.unlock(config));
}
