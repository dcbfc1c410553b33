import * as z from "zod";
import { duration, list, size } from "../units.ts";

/** A time to live, alone or with the skills that it applies to. */
export const cacheSetting = z.preprocess(
  (cache: string | { ttl: string; skills?: string | string[] }) => (typeof cache === "object" ? cache : { ttl: cache }),
  z.strictObject({
    ttl: duration.describe("How long a result is kept."),
    skills: list(z.string()).optional().describe("The skills to cache, in place of the read-only ones."),
  }),
);

export const middlewareLimits = {
  middlewareTime: duration.prefault("30s").describe("What middleware may take, before a handoff and again after it."),
  cacheBytes: size.prefault("32MiB").describe("The result cache."),
};
