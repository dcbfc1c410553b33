// The promises that a run holds the gateway to.
import { isDeepStrictEqual } from "node:util";
import { hasEnded, isAsking } from "./caller.js";
import { answerTo, digest } from "./plan.js";

export const isCompleted = (task) => task?.status.state === "TASK_STATE_COMPLETED";
export const isCanceled = (task) => task?.status.state === "TASK_STATE_CANCELED";
const isRepeatable = (pool) => pool.endsWith("again");
export const codeOf = (task) => task?.metadata?.["waybill/error"]?.code;
const endOf = (task) => [task?.status, task?.artifacts];
const textOf = ({ artifacts = [] }) => artifacts.flatMap(({ parts }) => parts.map(({ text }) => text)).join("");
export const ranAgain = (executions) => new Set(executions.map(({ step }) => step)).size < executions.length;

/**
 * Each rule is given a job's story: the `replies` to its sends, every view of its task that was `seen`, the `task`
 * and its `trail` after a last kill, and the `executions` that the members wrote down.
 */
const RULES = {
  "every send is acknowledged": ({ replies }) => replies.every(({ result }) => result?.task),
  "a messageId makes one task": ({ seen }) => new Set(seen.map(({ id }) => id)).size <= 1,
  "an acknowledged task is found": ({ seen, task }) => seen.length === 0 || task !== undefined,
  "a task ends": ({ task }) => !task || hasEnded(task),
  "a blocking send waits for the end": ({ blocks, replies }) =>
    !blocks || replies.every(({ result }) => !result || hasEnded(result.task) || isAsking(result.task)),
  "an end that was seen stays": ({ seen, task }) =>
    seen.filter(hasEnded).every((view) => isDeepStrictEqual(endOf(view), endOf(task))),
  "a result is that of one execution": ({ job, task, executions }) =>
    !isCompleted(task) || executions.some(({ execution }) => textOf(task) === answerTo(job, execution)),
  "only what is repeatable runs twice": ({ pool, executions }) => isRepeatable(pool) || !ranAgain(executions),
  "each execution has its own handoff in the trail": ({ trail, executions }) => {
    const recorded = new Set(trail.map(({ handle }) => digest(handle)));
    // An inbox delivers the same handle again.
    return executions.every(({ handle, member }) =>
      member === "worker" ? recorded.has(handle) : recorded.delete(handle),
    );
  },
  "each handoff has an outcome": ({ task, trail }) => !hasEnded(task) || trail.every(({ endedAt }) => endedAt),
  "a failure has a code": ({ task }) =>
    !hasEnded(task) || isCompleted(task) || isCanceled(task) || ![undefined, "INTERNAL"].includes(codeOf(task)),
  "what is said to be unsent never ran": ({ task, executions }) =>
    !["AGENT_UNREACHABLE", "AGENT_REFUSED"].includes(codeOf(task)) || executions.length === 0,
  "what is repeatable completes": ({ pool, task }) => !isRepeatable(pool) || isCompleted(task) || isCanceled(task),
};

/** The rules that are broken, each with how often and with one story as evidence. */
export function breaches(stories, moreRules = {}) {
  return Object.entries({ ...RULES, ...moreRules }).flatMap(([rule, holds]) => {
    const broken = stories.filter((story) => !holds(story));
    if (broken.length === 0) return [];
    const [{ trail, seen: _seen, ...story }] = broken;
    const handoffs = trail.map(({ handle: _handle, ...handoff }) => handoff);
    return [{ rule, jobs: broken.length, evidence: JSON.stringify({ ...story, handoffs }) }];
  });
}
