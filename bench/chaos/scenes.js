// The two scenes on SQLite. Each gives its figures, and the `breaches` that it found.
import { isCompleted } from "./check.js";
import { createCluster } from "./cluster.js";
import { plan } from "./plan.js";
import { audit, CALLERS, inParallel, SETTLE_MS, staged } from "./play.js";

/** Kills members and the gateway in mid-task. `mislabeled` marks the wrong pool repeatable, to test the checks. */
export function killings({ tasks, seed, killEvery, pools, ...options }) {
  return staged(createCluster, options, async ({ cluster, caller, abort }) => {
    const jobs = plan({ tasks, seed, killEvery, pools });
    const victims = new Map(jobs.map(({ job, victim }) => [job, victim]));
    const kills = {};

    async function strike(member, { job, execution }, holder) {
      const victim = { member, gateway: cluster.gateway }[victims.get(job)];
      // Another strike may have got there first.
      while (victim?.child.killed && !holder.killed) await victim.ready;
      await victim?.ready;
      if (holder.killed) return;
      if (victim && !victim.child.killed && victims.delete(job)) {
        kills[victim.name] = (kills[victim.name] ?? 0) + 1;
        victim.restart().catch(abort);
      }
      holder.send({ release: execution }, () => {});
    }
    for (const member of cluster.members) member.on("message", (...held) => strike(member, ...held).catch(abort));

    const sent = await sendAll(caller, jobs);
    await Promise.all([cluster.gateway, ...cluster.members].map(({ ready }) => ready));
    // What is checked has to come from the disk.
    await cluster.gateway.restart();
    const report = await audit({ cluster, caller }, sent);
    const struck = new Set(Object.keys(kills).map((name) => (name === "gateway" ? name : "member")));
    for (const victim of new Set(jobs.map((job) => job.victim))) {
      if (victim && !struck.has(victim)) report.breaches.push({ rule: `a ${victim} is killed in mid-task` });
    }
    if (struck.size === 0) report.breaches.push({ rule: "something is killed" });
    return { kills, ...report };
  });
}

/** One of three members dies between tasks, with idle connections open, and stays dead. Nothing may be repeated. */
export function refusals({ tasks, seed, ...options }) {
  return staged(createCluster, options, async ({ cluster, caller }) => {
    const jobs = plan({ tasks, seed, pools: ["once"] });
    const dead = cluster.members[seed % cluster.members.length];
    const before = await sendAll(caller, jobs.slice(0, CALLERS));
    await dead.kill();
    const after = await sendAll(caller, jobs.slice(CALLERS));
    const report = await audit({ cluster, caller }, [...before, ...after], {
      "callers see no error": ({ task }) => isCompleted(task),
    });
    if (caller.resent > 0) report.breaches.push({ rule: "no reply is lost" });
    return { dead: dead.name, ...report };
  });
}

/** Sends each job, and waits for all their tasks to end. */
async function sendAll(caller, jobs) {
  const sent = await inParallel(jobs, async (job) => {
    const replies = await Promise.all([caller.send(job), ...(job.isSentTwice ? [caller.send(job)] : [])]);
    return { ...job, replies, seen: replies.flatMap(({ result }) => result?.task ?? []) };
  });
  const deadline = Date.now() + SETTLE_MS;
  await inParallel(sent, async ({ seen, blocks }) => {
    const task = seen[0] && !blocks && (await caller.outcome(seen[0].id, deadline));
    if (task) seen.push(task);
  });
  return sent;
}
