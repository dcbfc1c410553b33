import { decodeJwt } from "jose";
import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { inboxCaller, plainWorker } from "../support/inbox.js";
import { fakeGitHubToken, fakeKey } from "../support/secrets.js";
import { library, textsOf } from "../support/team-agents.js";
import { eventually } from "../support/tool-tasks.js";

const [ann, gpu] = [fakeKey(), fakeKey()];
const inbox = { workers: ["gpu-box"] };
const { url } = await gateway({
  agents: {
    left: { inbox, handsOffTo: ["right"] },
    right: { inbox },
    skilled: { inbox: { ...inbox, skills: ["svg", "png"] } },
    echo: { a2a: (await a2aAgent()).url },
    tools: { mcp: (await library()).url },
    line: { pipeline: ["left", "echo"] },
    race: { fork: ["left", "right"], wait: "first" },
    fitted: { pipeline: ["left", "tools/top"] },
  },
  callers: { ann: { key: ann, allow: ["*"] }, "gpu-box": { key: gpu } },
});
const [left, right] = ["left", "right"].map((agent) => plainWorker(url, agent, gpu));
const complete = (worker, { lease }, parts) => worker.post(`leases/${lease}`, { state: "TASK_STATE_COMPLETED", parts });

test("a step that is an inbox asks the caller, and its result goes on stripped", async () => {
  const caller = inboxCaller(url, "line", ann);
  const task = await caller.start("paint");
  await left.report(await left.claim(), "input_required", "Which colour?");
  await caller.reaches(task, "input_required");
  await caller.start("red", { taskId: task.id });
  const answer = await left.claim();
  expect(decodeJwt(answer.handle).payload.parts).toEqual([{ text: "red" }]);
  await left.report(answer, "completed", `painted ${fakeGitHubToken()}`);
  expect(textOf(await caller.reaches(task, "completed"))).toMatch(/Result from left:.*painted \[stripped:/s);
});

test("a fork takes the lease from a branch that has lost", async () => {
  const caller = inboxCaller(url, "race", ann);
  const task = await caller.start("run");
  const [slow, quick] = await Promise.all([left.claim(), right.claim()]);
  await right.report(quick, "completed", "first");
  expect(textOf(await caller.reaches(task, "completed"))).toMatch(/^Result from right:\s*first$/);
  await eventually(async () => expect(await left.report(slow, "working")).toMatchObject({ code: "LEASE_LOST" }));
});

test("after a handover in a step, an answer's history has the earlier result, and a tool gets the last data", async () => {
  const caller = inboxCaller(url, "fitted", ann);
  const task = await caller.start("rank");
  const handover = { data: { hits: ["draft"], "waybill/handoff": { to: "right" } } };
  await complete(left, await left.claim(), [{ text: "half done" }, handover]);
  await right.report(await right.claim(), "input_required", "Go on?");
  await caller.reaches(task, "input_required");
  await caller.start("yes", { taskId: task.id });
  const answer = await right.claim();
  expect(answer.history.map(({ parts }) => textsOf(parts))).toEqual([
    ["rank", "Result from left:", "half done"],
    ["Go on?"],
  ]);
  await complete(right, answer, [{ data: { hits: ["final"] } }]);
  expect(textOf(await caller.reaches(task, "completed"))).toContain('{"best":["final"]}');
});

test("?skills= limits a claim as the body's field does", async () => {
  const worker = plainWorker(url, "skilled", gpu);
  const caller = inboxCaller(url, "skilled", ann);
  for (const skill of ["png", "svg"]) await caller.start("draw", { metadata: { "waybill/skill": skill } });
  const { handle } = await worker.post("claim?wait=20s&skills=svg");
  expect(decodeJwt(handle).payload.skill).toBe("svg");
});
