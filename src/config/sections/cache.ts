import * as z from "zod";
import { duration, list, size } from "../units.ts";

/** A time to live, alone or with the skills that it is for. By default those are the tools that say they only read. */
export const cacheSetting = z.preprocess(
  (cache: string | { ttl: string; skills?: string | string[] }) => (typeof cache === "object" ? cache : { ttl: cache }),
  z.strictObject({ ttl: duration, skills: list(z.string()).optional() }),
);

export const middlewareLimits = {
  middlewareTime: duration.prefault("30s"),
  cacheBytes: size.prefault("32MiB"),
};
