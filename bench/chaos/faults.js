// The scene on three nodes: while tasks flow, one node is killed, one is paused, and the database crashes.
import { setTimeout as sleep } from "node:timers/promises";
import { isReady } from "./balancer.js";
import { hasEnded, isAsking } from "./caller.js";
import { isCanceled, isCompleted } from "./check.js";
import { createNodes } from "./nodes.js";
import { planActs } from "./plan.js";
import { audit, inParallel, SETTLE_MS, staged } from "./play.js";

const RUNNING = "phase IN ('queued', 'sent', 'polling')";
const NOT_CANCELABLE = -32002;
const LOOK_MS = 100;
/** Short, so that tasks go on flowing while a paused node has some of the callers' requests. */
const PATIENCE_MS = 2000;

const RULES = {
  "a cancel is taken, unless the task has ended": ({ cancel }) =>
    !cancel || isCanceled(cancel.result) || cancel.error?.code === NOT_CANCELABLE,
  "only a cancel cancels": ({ cancel, task }) => cancel || !isCanceled(task),
  "a team that completes has run each step": ({ pool, task, executions }) =>
    pool !== "team" || !isCompleted(task) || executions.length === 2,
};

/** Each is given the node that runs a task, and gives the seconds until it was made good. */
const FAULTS = {
  async kill({ cluster, node, takeover }) {
    const [seconds] = await Promise.all([takeover(node.id), cluster.restart(node)]);
    return seconds;
  },
  async pause({ node, takeover }) {
    node.child.kill("SIGSTOP");
    const seconds = await takeover(node.id);
    node.child.kill("SIGCONT");
    return seconds;
  },
  /** Every other crash outlasts the leases. */
  async database({ cluster, round, leaseMs, secondsUntil }) {
    await cluster.postgres.stop();
    await sleep(round % 2 === 0 ? 1.2 * leaseMs : 0);
    await cluster.postgres.start();
    return secondsUntil(async () => (await Promise.all(cluster.nodes.map(({ url }) => isReady(url)))).every(Boolean));
  },
};

export function faults({ tasks, seed, rounds, callers, leaseMs = 10_000, limitMs }) {
  return staged(createNodes, { leaseMs, limitMs, patienceMs: PATIENCE_MS }, async ({ cluster, caller, signal }) => {
    const recoverySeconds = { kill: [], pause: [], database: [] };
    const left = async (condition, ...values) =>
      (await cluster.query(`SELECT 1 FROM tasks WHERE ${condition}`, ...values)).length;
    const takeover = (id) => secondsUntil(async () => (await left(`${RUNNING} AND holder = $1`, id)) === 0);

    async function secondsUntil(holds) {
      const began = Date.now();
      while (!(await holds())) await sleep(LOOK_MS, undefined, { signal });
      return Math.round((Date.now() - began) / 100) / 10;
    }

    /** The job stops at its member until the fault has begun, so that this falls in mid-task. */
    async function strike({ job, victim, messageId }) {
      const release = await held(cluster.members, job, signal);
      const [{ holder }] = await cluster.query("SELECT holder FROM tasks WHERE message_id = $1", messageId);
      const node = cluster.nodes.find(({ id }) => id === holder);
      const round = recoverySeconds[victim].length;
      const madeGood = FAULTS[victim]({ cluster, node, round, leaseMs, takeover, secondsUntil });
      release();
      recoverySeconds[victim].push(await madeGood);
    }

    const sent = [];
    const order = Array.from({ length: rounds }, () => Object.keys(FAULTS)).flat();
    for (const { struck, jobs } of planActs({ tasks, seed, faults: order })) {
      const [, stories] = await Promise.all([strike(struck), inParallel(jobs, (job) => follow(caller, job), callers)]);
      sent.push(...stories);
    }
    // A team's steps are tasks too, which no caller follows.
    const deadline = Date.now() + SETTLE_MS;
    await secondsUntil(async () => Date.now() > deadline || (await left("phase <> 'ended'")) === 0);
    const hanging = await left("phase <> 'ended'");
    // What is checked has to come from the disk.
    await cluster.postgres.stop().then(cluster.postgres.start);
    const report = await audit({ cluster, caller }, sent, RULES);
    if (hanging > 0) report.breaches.push({ rule: "every step ends", evidence: `${hanging} have not` });
    return { recoverySeconds, takenOver: await left("epoch > 1"), ...report };
  });
}

/** Waits until a member holds the job, and gives what lets it go, each later execution too. */
function held(members, job, signal) {
  return new Promise((resolve, reject) => {
    let release;
    const released = new Promise((done) => (release = done));
    signal.addEventListener("abort", () => reject(signal.reason));
    for (const member of members) {
      member.setMaxListeners(0).on("message", (message, child) => {
        if (message.job !== job) return;
        resolve(release);
        released.then(() => child.send({ release: message.execution }, () => {}));
      });
    }
  });
}

/** Sends a job, answers or cancels it as planned, and waits for its end. */
async function follow(caller, job) {
  const replies = await Promise.all([caller.send(job), ...(job.isSentTwice ? [caller.send(job)] : [])]);
  const story = { ...job, replies, seen: replies.flatMap(({ result }) => result?.task ?? []) };
  const id = story.seen[0]?.id;
  if (!id) return story;
  const see = (task) => task && story.seen.push(task);
  const deadline = Date.now() + SETTLE_MS;
  if (job.cancels) {
    story.cancel = await caller.cancel(id);
    see(story.cancel.result);
  } else if (job.asks && isAsking(await caller.outcome(id, deadline, (task) => isAsking(task) || hasEnded(task)))) {
    replies.push(await caller.send({ ...job, messageId: `${job.messageId}-answer`, taskId: id }));
    see(replies.at(-1).result?.task);
  }
  see(await caller.outcome(id, deadline));
  return story;
}
