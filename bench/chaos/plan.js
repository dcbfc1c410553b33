// What a run does, drawn from its seed. How the processes interleave is up to the machine.
import { createHash } from "node:crypto";

export const digest = (text) => createHash("sha256").update(text).digest("hex");

/** A job's result names the execution that made it, so that no other can pass for it. */
export const answerTo = (job, execution) => `job ${job} was done in run ${execution}`;

/** One job in each stretch of `killEvery` has a victim: the member that takes it, or the gateway. */
export function plan({ tasks, seed, killEvery = Infinity, pools = ["once", "again"] }) {
  const draw = (bound, ...label) => Number.parseInt(digest([seed, ...label].join()).slice(0, 8), 16) % bound;
  return Array.from({ length: tasks }, (_, job) => {
    const stretch = Math.floor(job / killEvery);
    const strikes = job % killEvery === draw(killEvery, "strike", stretch) && killEvery <= tasks;
    return {
      job,
      messageId: `chaos-${seed}-${job}`,
      // A kill's job that may not be repeated can fail before it runs, so the first kills are in the last pool.
      pool: strikes && stretch < 2 ? pools.at(-1) : pools[draw(pools.length, "pool", job)],
      blocks: draw(2, "blocks", job) === 0,
      isSentTwice: draw(20, "twice", job) === 0,
      ms: draw(2, "slow", job) * draw(30, "ms", job),
      victim: strikes ? ["member", "gateway", "member"][stretch % 3] : undefined,
    };
  });
}
