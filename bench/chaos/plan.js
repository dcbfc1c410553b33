// What a run does, drawn from its seed. How the processes interleave is up to the machine.
import { createHash } from "node:crypto";

export const digest = (text) => createHash("sha256").update(text).digest("hex");

/** A job's result names the execution that made it, so that no other can pass for it. */
export const answerTo = (job, execution) => `job ${job} was done in run ${execution}`;

const drawing =
  (seed) =>
  (bound, ...label) =>
    Number.parseInt(digest([seed, ...label].join()).slice(0, 8), 16) % bound;

/** One job in each stretch of `killEvery` has a victim: the member that takes it, or the gateway. */
export function plan({ tasks, seed, killEvery = Infinity, pools = ["once", "again"] }) {
  const draw = drawing(seed);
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

const ON_NODES = ["once", "again", "team", "asking", "inbox-once", "inbox-again"];

/** One act for each fault. A job in the second quarter of each has the fault as its `victim`. */
export function planActs({ tasks, seed, faults }) {
  const draw = drawing(seed);
  const jobs = plan({ tasks, seed, pools: ON_NODES }).map((job) => {
    const cancels = draw(10, "cancels", job.job) === 0;
    return { ...job, ms: 5 * job.ms, asks: job.pool === "asking", ...(cancels && { cancels, blocks: false, ms: 300 }) };
  });
  return faults.map((victim, i) => {
    const act = jobs.slice(Math.floor((i * tasks) / faults.length), Math.floor(((i + 1) * tasks) / faults.length));
    const quarter = Math.ceil(act.length / 4);
    const struck = act[quarter + draw(quarter, "strike", i)];
    return { struck: Object.assign(struck, { victim, pool: "again", asks: false, cancels: false }), jobs: act };
  });
}
