/** All callers' tasks as they are stored, so a secret that `allow` let through appears as a marker. */

import * as z from "zod";
import { partSchema, STATE } from "../../../protocol/a2a/model.ts";
import { check } from "../../../protocol/json.ts";
import type { Keyring } from "../../auth/keys/keyring.ts";
import type { Tasks } from "../../dispatch/tasks.ts";
import { exportedEvent } from "../../dispatch/trail/export.ts";
import { readTrail } from "../../dispatch/trail/read.ts";
import { previewOf } from "../../tasks/results.ts";
import type { TaskStore } from "../../tasks/store.ts";
import { PAYLOADS } from "../../tasks/store.ts";
import { artifactsOf, type TaskRecord, targetOf } from "../../tasks/task.ts";
import { taskView, updateView } from "../../tasks/view.ts";
import { readParams } from "../http/body.ts";
import { eventStream } from "../http/event-stream.ts";
import { pageSchema, pageTokenOf } from "../http/page-token.ts";
import type { RequestContext } from "../http/request-context.ts";
import { callerOf, paramOf, senderOf } from "../http/request-context.ts";
import { json } from "../http/respond.ts";
import { type Route, route } from "../http/route.ts";
import { optional, timeParam } from "./audit.ts";
import {
  type TaskDetail,
  type TaskList,
  type TaskSummary,
  taskDetailSchema,
  taskListSchema,
  taskSummarySchema,
} from "./task-replies.ts";
import { checkTrail } from "./trail.ts";

const MAX_DESCENDANTS = 500;

const text = optional(z.string().max(500));

const taskQuerySchema = pageSchema.extend({
  owner: z.string().optional(),
  agent: z.string().optional().describe("The agent that the task was routed to."),
  state: z.enum(STATE).optional(),
  since: optional(timeParam).describe("The earliest time of its latest change."),
  until: optional(timeParam).describe("The first moment that doesn't count."),
  id: text.describe("A part of its id, or the whole id of a step."),
  caller: text.describe("A part of its owner's name, in any case."),
  involving: text.describe("An agent that worked on it: also as a member, in a step, or after a reroute."),
});

const answerSchema = z.strictObject({
  parts: z.array(partSchema).min(1),
  since: z.string().optional().describe("The task's updatedAt. If it has changed since, the answer is refused."),
});

export interface TaskAdminServices {
  tasks: Tasks;
  store: TaskStore;
  keyring: Keyring;
}

export const taskAdminRoutes: Route<TaskAdminServices>[] = [
  route.admin.get("/admin/tasks", listTasks, {
    id: "listTasks",
    summary: "Everyone's tasks",
    query: taskQuerySchema,
    replies: { 200: ["One page.", taskListSchema] },
  }),
  route.admin.get("/admin/tasks/:task", showTask, {
    id: "showTask",
    summary: "One task, with the tasks under it and its checked trail",
    replies: { 200: ["The task.", taskDetailSchema] },
  }),
  route.admin.get("/admin/tasks/:task/events", followTask, {
    id: "followTask",
    summary: "A task as it stands, and then each update until it ends",
    replies: { 200: ["A2A's StreamResponse, as server-sent events.", "text/event-stream"] },
    task: (params) => params.task,
  }),
  route.admin.post("/admin/tasks/:task/answer", answerTask, {
    id: "answerAnyTask",
    summary: "Answer a task's question in its caller's place",
    body: [answerSchema],
    replies: { 200: ["The task as it now stands.", taskSummarySchema] },
    task: (params) => params.task,
  }),
  route.admin.post("/admin/tasks/:task/cancel", cancelTask, {
    id: "cancelAnyTask",
    summary: "Cancel a task, whoever owns it, and the tasks under it",
    replies: { 200: ["The task as it has ended.", taskSummarySchema] },
    task: (params) => params.task,
  }),
];

async function listTasks({ c, services }: RequestContext<TaskAdminServices>): Promise<Response> {
  const given = check(taskQuerySchema, c.req.query(), "INVALID_PARAMS", "query");
  const { pageSize, pageToken, since, until, id, caller, involving, ...filter } = given;
  const named = id && (await services.store.measure(id)) && (await services.tasks.inspect(id, { omit: PAYLOADS }));
  if (named) return json({ tasks: [summaryOf(named)] } satisfies TaskList);

  const search = id || caller || involving ? { id, caller, involving } : undefined;
  const after = pageToken ?? (until === undefined ? undefined : { updatedAt: until, id: "" });
  const query = { ...filter, search, parent: null, updatedSince: since, after, limit: pageSize };
  const { tasks, total, next } = await services.tasks.listAll(query);
  return json({
    tasks: tasks.map(summaryOf),
    total: search || until !== undefined ? undefined : total,
    nextPageToken: pageTokenOf(next),
  } satisfies TaskList);
}

async function showTask({ c, services, hold }: RequestContext<TaskAdminServices>): Promise<Response> {
  const task = await services.tasks.inspect(c.req.param("task") ?? "", { hold });
  const descendants = await descendantsOf(services, task);
  // Read the trail last, so that it has every handoff that these tasks refer to.
  const stored = await readTrail(task.id, services.store, services.settings().config);
  const sender =
    task.parent === undefined
      ? task.owner
      : targetOf(await services.tasks.inspect(task.parent, { omit: PAYLOADS })).agent;
  return json({
    task: summaryOf(task),
    request: task.turns[0]?.content.parts ?? [],
    message: task.status.message?.parts ?? [],
    artifacts: artifactsOf(task).map(({ artifactId, name, parts }) => ({ artifactId, name, parts })),
    descendants: descendants.map(summaryOf),
    trail: await checkTrail({ task, sender, descendants, stored }, services.keyring.jwks),
    events: stored.events.map((event) => exportedEvent(event, { reveals: () => true })),
    isCut: descendants.length >= MAX_DESCENDANTS,
  } satisfies TaskDetail);
}

async function followTask(request: RequestContext<TaskAdminServices>): Promise<Response> {
  const { tasks, settings } = request.services;
  const watch = await tasks.watchAny(paramOf(request, "task"));
  if (request.c.req.raw.signal.aborted) watch.close();
  async function* events() {
    yield { task: taskView(watch.task, { historyLength: 0 }) };
    for await (const step of watch) yield updateView(step);
  }
  return eventStream(events(), { keepAlive: settings().config.limits.keepAlive, onLeave: () => watch.close() });
}

async function answerTask(request: RequestContext<TaskAdminServices>): Promise<Response> {
  const { parts, since } = await readParams(request, answerSchema, "answer");
  const task = await request.services.tasks.answerAny(paramOf(request, "task"), since, { ...senderOf(request), parts });
  return json(summaryOf(task));
}

async function cancelTask(request: RequestContext<TaskAdminServices>): Promise<Response> {
  return json(summaryOf(await request.services.tasks.cancelAny(callerOf(request), paramOf(request, "task"))));
}

async function descendantsOf(services: TaskAdminServices, task: TaskRecord): Promise<TaskRecord[]> {
  const tree = [task];
  for (const { id, owner, leads } of tree) {
    const limit = MAX_DESCENDANTS + 1 - tree.length;
    if (leads && limit > 0) tree.push(...(await services.tasks.listAll({ owner, parent: id, limit })).tasks);
  }
  return tree.slice(1).sort((a, b) => a.createdAt - b.createdAt);
}

function summaryOf(task: TaskRecord): TaskSummary {
  const { id, contextId, parent, owner, route, status, phase, turns } = task;
  const { agent, skill } = targetOf(task);
  const output = status.state === STATE.completed ? artifactsOf(task).at(-1) : undefined;
  return {
    id,
    contextId,
    parent,
    owner,
    agent,
    routedTo: route.agent,
    skill,
    state: status.state,
    isEscalated: phase === "escalated" && !task.pending,
    awaits: task.pending?.kind ?? (task.awaits && "connect"),
    error: (phase === "escalated" ? task.escalation : task.error)?.code,
    request: previewOf(turns[0]?.content.parts),
    result: previewOf((output ?? status.message)?.parts),
    createdAt: new Date(task.createdAt).toISOString(),
    updatedAt: status.timestamp,
  };
}
