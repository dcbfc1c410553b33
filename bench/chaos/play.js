// What the scenes do alike: start and end, keep the callers busy, and hold what happened against the rules.
import { setMaxListeners } from "node:events";
import { Caller } from "./caller.js";
import { breaches, codeOf, ranAgain } from "./check.js";

/** More callers than the members have seats, so that a queue forms. */
export const CALLERS = 32;
/** How long after the last reply every task must have ended. */
export const SETTLE_MS = 60_000;

/** Plays a scene on what `create` gives, and leaves no process behind. */
export async function staged(create, { limitMs, patienceMs, ...options }, play) {
  const began = Date.now();
  const controller = new AbortController();
  const { signal } = controller;
  setMaxListeners(0, signal);
  const abort = (reason) => controller.abort(reason);
  const cluster = await create({ signal, ...options });
  const logs = () => cluster.processes.map(({ log }) => log).join("\n");
  const timer = setTimeout(() => abort(new Error(`The run took over ${limitMs} ms.\n${logs()}`)), limitMs);
  for (const each of cluster.processes) each.on("crash", abort);
  const interrupt = () => abort(new Error("The run was interrupted."));
  process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
  try {
    await cluster.start();
    const report = await play({ cluster, caller: new Caller(cluster.url, { signal, patienceMs }), signal, abort });
    return { ...report, seconds: Math.round((Date.now() - began) / 1000) };
  } finally {
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
    clearTimeout(timer);
    abort();
    await cluster.close();
  }
}

export async function audit({ cluster, caller }, sent, moreRules) {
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
    ranAgain: tally(stories.filter(({ executions }) => ranAgain(executions)).map(({ pool }) => pool)),
    handoffs: stories.reduce((sum, { trail }) => sum + trail.length, 0),
    resent: caller.resent,
    breaches: found,
  };
}

export async function inParallel(items, act, callers = CALLERS) {
  const results = [];
  const queue = items.entries();
  const lane = async () => {
    for (const [index, item] of queue) results[index] = await act(item);
  };
  await Promise.all(Array.from({ length: callers }, lane));
  return results;
}

function tally(names) {
  const counts = {};
  for (const name of names.toSorted()) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}
