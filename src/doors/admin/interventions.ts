import type { TaskDetail } from "./task-replies.ts";

/** What people did to a task, each as a sentence. The console and the command line show them. */
export function interventionsOf({ events }: Pick<TaskDetail, "events">): { time: string; words: string }[] {
  return events.flatMap(({ type, time, agent, by, action, kind, policy, isAllowed, reason }) => {
    if (type === "cancel") return { time, words: `The task at ${agent} was canceled${by ? ` by ${by}` : ""}.` };
    if (action === "reply") return { time, words: `The operator ${by} answered ${agent} in the caller's place.` };
    if (type === "operator") return { time, words: `The operator ${by} chose to ${action} the task at ${agent}.` };
    if (type !== "decision") return [];
    const [yes, no] = kind === "approve" ? ["approved", "denied"] : ["confirmed", "declined"];
    return {
      time,
      words: `${by} ${isAllowed ? yes : no} the call to ${agent} (rule ${policy})${reason ? `: ${reason}` : "."}`,
    };
  });
}
