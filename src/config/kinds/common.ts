/** The settings that agents of several kinds share. */

import * as z from "zod";
import { keySetSchema } from "../../../protocol/key-set.ts";
import { agentAccessSettings } from "../sections/access.ts";
import { boundaryPolicy } from "../sections/boundary.ts";
import { previewSetting } from "../sections/preview.ts";
import { schedulingSettings } from "../sections/scheduling.ts";
import { authSetting } from "../sections/upstream-auth.ts";
import { duration, flag, headers, httpUrl, list } from "../units.ts";

/** The settings that every agent takes. */
export const commonSettings = {
  description: z.string().optional().describe("What it does, as its card says."),
  public: flag.default(false).describe("Its card lists its skills even without a key."),
  audience: z
    .string()
    .min(1)
    .optional()
    .describe("The aud of its handles. By default its URL's origin, else its name."),
  receipts: z
    .union([httpUrl, keySetSchema], { error: "expected a public JWK, a JWKS, or the URL of one" })
    .optional()
    .describe("The public JWK, JWKS or JWKS URL that must have signed each of its questions and results."),
  timeout: duration.optional().describe("For all of a task's tries."),
  idleTimeout: duration.optional().describe("For a try without progress."),
  preview: previewSetting.optional().describe("An MCP client gets a larger result in part, and reads on."),
  boundary: boundaryPolicy.prefault({}).describe("What may cross to an agent, and what is a secret."),
  ...agentAccessSettings,
  handsOffTo: list(z.string().min(1)).optional().describe("Where it may hand over and delegate, written as grants."),
  caller: z.string().min(1).optional().describe("The caller that it logs in as, to delegate."),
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
  headers: headers.optional().describe("Sent with every request."),
};

/** A time to live, alone or with the skills that it applies to. */
const cacheSetting = z.preprocess(
  (cache: string | { ttl: string; skills?: string | string[] }) => (typeof cache === "object" ? cache : { ttl: cache }),
  z.strictObject({
    ttl: duration.describe("How long a result is kept."),
    skills: list(z.string()).optional().describe("The skills to cache, in place of the read-only ones."),
  }),
);

/** For a kind whose results may be cached. */
export const cacheSettings = {
  cache: cacheSetting.optional().describe("How long the results of its read-only skills are kept."),
};

/** For a kind whose skills are written in its settings. */
export const skillId = z
  .string()
  .regex(/^[\w.-]{1,128}$/, "an id is letters, digits and . _ -")
  .describe("The name by which the skill is called.");

export const skillList = <T extends z.ZodType<{ id: string }>>(skill: T) =>
  list(skill)
    .refine((skills) => new Set(skills.map(({ id }) => id)).size === skills.length, "two skills have the same id")
    .describe("The skills on its card.");
