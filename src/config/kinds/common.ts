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
  description: z.string().optional(),
  public: flag.default(false),
  audience: z.string().min(1).optional(),
  timeout: duration.optional(),
  idleTimeout: duration.optional(),
  boundary: boundaryPolicy.prefault({}),
  ...agentAccessSettings,
  ...handoverSettings,
  pin: flag.default(false),
  ...schedulingSettings,
  include: list(z.string()).optional(),
  exclude: list(z.string()).optional(),
  rename: z.record(z.string(), z.string().regex(/^[\w.-]{1,128}$/, "a name is letters, digits and . _ -")).optional(),
};

export type CommonSettings = z.output<z.ZodObject<typeof commonSettings>>;

/** For a kind that is reached over HTTP. */
export const httpSettings = {
  binding: z.string().min(1).optional(),
  auth: authSetting.optional(),
  headers: z.record(z.string().regex(/^[\w-]+$/, "expected a header's name"), headerValue).optional(),
};

/** For a kind whose results may be cached. */
export const cacheSettings = { cache: cacheSetting.optional() };
