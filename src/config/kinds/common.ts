/** The settings that agents of several kinds share. */

import * as z from "zod";
import { agentAccessSettings } from "../sections/access.ts";
import { boundaryPolicy } from "../sections/boundary.ts";
import { cacheSetting } from "../sections/cache.ts";
import { handoverSettings } from "../sections/handover.ts";
import { schedulingSettings } from "../sections/scheduling.ts";
import { authSetting } from "../sections/upstream-auth.ts";
import { duration, flag, headerValue, list } from "../units.ts";

/** What every agent takes. */
export const commonSettings = {
  description: z.string().optional().describe("What it does, as its card says."),
  public: flag.default(false).describe("Its card lists its skills even without a key."),
  audience: z
    .string()
    .min(1)
    .optional()
    .describe("The aud of its handles. By default its URL's origin, else its name."),
  timeout: duration.optional().describe("For all of a task's tries."),
  idleTimeout: duration.optional().describe("For a try without progress."),
  boundary: boundaryPolicy.prefault({}).describe("What may cross to an agent, and what is a secret."),
  ...agentAccessSettings,
  ...handoverSettings,
  pin: flag.default(false).describe("Withholds a new or changed skill until an admin accepts it."),
  ...schedulingSettings,
  include: list(z.string())
    .optional()
    .describe("The skills to offer, by the agent's own names. * stands for any text."),
  exclude: list(z.string()).optional().describe("The skills to withhold. * stands for any text."),
  rename: z
    .record(z.string(), z.string().regex(/^[\w.-]{1,128}$/, "a name is letters, digits and . _ -"))
    .optional()
    .describe("New names for skills, by their own."),
};

export type CommonSettings = z.output<z.ZodObject<typeof commonSettings>>;

/** For a kind that is reached over HTTP. */
export const httpSettings = {
  binding: z.string().min(1).optional().describe("On Workers, the service binding through which it is reached."),
  auth: authSetting.optional().describe("How we log in to it: a bearer, or an OAuth grant."),
  headers: z
    .record(z.string().regex(/^[\w-]+$/, "expected a header's name"), headerValue)
    .optional()
    .describe("Sent with every request."),
};

/** For a kind whose results may be cached. */
export const cacheSettings = {
  cache: cacheSetting.optional().describe("How long the results of its read-only skills are kept."),
};
