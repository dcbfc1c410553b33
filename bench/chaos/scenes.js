// The two scenes. Each gives its figures, and the `breaches` that it found.
import { Caller } from "./caller.js";
import { breaches, codeOf, isCompleted } from "./check.js";
import { createCluster } from "./cluster.js";
import { plan } from "./plan.js";

/** More callers than the members have seats, so that a queue forms. */
const CALLERS = 32;
/** How long after the last reply every task must have ended. */
const SETTLE_MS = 60_000;

/** Kills members and the gateway in mid-task. `mislabeled` marks the wrong pool repeatable, to test the checks. */
export function killings({ tasks, seed, killEvery, pools, ...options }) {
  return staged(options, async ({ cluster, caller, abort }) => {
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
  return staged(options, async ({ cluster, caller }) => {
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

async function staged({ limitMs, mislabeled }, play) {
  const began = Date.now();
  const controller = new AbortController();
  const { signal } = controller;
  const abort = (reason) => controller.abort(reason);
  const cluster = await createCluster({ signal, mislabeled });
  const timer = setTimeout(() => abort(new Error(`The run took over ${limitMs} ms.\n${cluster.gateway.log}`)), limitMs);
  for (const each of [cluster.gateway, ...cluster.members]) each.on("crash", abort);
  const interrupt = () => abort(new Error("The run was interrupted."));
  process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
  try {
    await cluster.start();
    const report = await play({ cluster, caller: new Caller(cluster.url, signal), abort });
    return { ...report, seconds: Math.round((Date.now() - began) / 1000) };
  } finally {
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
    clearTimeout(timer);
    abort();
    await cluster.close();
  }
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

async function audit({ cluster, caller }, sent, moreRules) {
  const stories = await inParallel(sent, async (story) => {
    const id = story.seen[0]?.id;
    const [task, trail] = id ? await Promise.all([caller.outcome(id), caller.trail(id)]) : [undefined, []];
    return { ...story, task, trail, executions: [] };
  });
  for (const execution of cluster.executions()) stories[execution.job].executions.push(execution);
  const found = breaches(stories, moreRules);
  const stored = await caller.countTasks();
  if (stored !== sent.length) found.push({ rule: "there are as many tasks as messages", evidence: `${stored} tasks` });
  return {
    tasks: sent.length,
    outcomes: tally(stories.map(({ pool, task }) => `${pool}: ${codeOf(task) ?? task?.status.state ?? "lost"}`)),
    executions: tally(stories.flatMap(({ executions }) => executions.map(({ member }) => member))),
    ranAgain: tally(stories.filter(({ executions }) => executions.length > 1).map(({ pool }) => pool)),
    handoffs: stories.reduce((sum, { trail }) => sum + trail.length, 0),
    resent: caller.resent,
    breaches: found,
  };
}

async function inParallel(items, act) {
  const results = [];
  const queue = items.entries();
  const lane = async () => {
    for (const [index, item] of queue) results[index] = await act(item);
  };
  await Promise.all(Array.from({ length: CALLERS }, lane));
  return results;
}

function tally(names) {
  const counts = {};
  for (const name of names.toSorted()) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}
