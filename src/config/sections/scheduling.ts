import * as z from "zod";
import { count, duration, flag } from "../units.ts";

const onFailure = z
  .strictObject({
    retries: count(0).pipe(z.number().max(100)).default(0),
    backoff: duration.prefault("250ms"),
    then: z
      .union([z.enum(["fail", "continue", "escalate"]), z.strictObject({ reroute: z.string() })], {
        error: "expected fail, continue, escalate or { reroute: AGENT }",
      })
      .default("fail"),
  })
  .transform(({ then: next, ...rest }) => ({ ...rest, next }));

/** The settings of an agent that say how it is given work, and what happens when it fails. */
export const schedulingSettings = {
  weight: count(1).default(1),
  maxConcurrent: count(1).optional(),
  repeatable: flag.optional(),
  onFailure: onFailure.optional(),
  health: z
    .strictObject({
      interval: duration.prefault("30s"),
      failures: count(1).default(3),
      cooldown: duration.prefault("5s"),
    })
    .prefault({}),
};
