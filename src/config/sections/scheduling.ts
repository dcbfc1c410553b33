import * as z from "zod";
import { count, duration, flag } from "../units.ts";

const onFailure = z
  .strictObject({
    retries: count(0).pipe(z.number().max(100)).default(0).describe("How many more tries are made."),
    backoff: duration.prefault("250ms").describe("The wait before the first retry."),
    then: z
      .union(
        [
          z.enum(["fail", "continue", "escalate"]),
          z.strictObject({ reroute: z.string().describe("The agent or agent/skill that takes the task over.") }),
        ],
        {
          error: "expected fail, continue, escalate or { reroute: AGENT }",
        },
      )
      .default("fail")
      .describe("What follows the last try."),
  })
  .transform(({ then: next, ...rest }) => ({ ...rest, next }));

/** The settings of an agent that say how it is given work, and what happens when it fails. */
export const schedulingSettings = {
  weight: count(1).default(1).describe("Its share in a weighted pool."),
  maxConcurrent: count(1).optional().describe("Tasks at once. More wait in its queue."),
  repeatable: flag.optional().describe("Whether a task that it may have begun is safe to send again."),
  onFailure: onFailure.optional().describe("What happens when a try fails."),
  health: z
    .strictObject({
      interval: duration.prefault("30s").describe("The time between checks."),
      failures: count(1).default(3).describe("How many failures in a row trip the breaker."),
      cooldown: duration.prefault("5s").describe("How long a tripped agent is left alone."),
    })
    .prefault({})
    .describe("Its health checks and its circuit breaker."),
};
