/** An action hits what the operator has read, once, and says what happened. */
import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import * as z from "zod";
import { adminOf } from "../../support/admin.js";
import { later, scratchFolder } from "../../support/cleanup.js";
import { mcpClient } from "../../support/clients.js";
import { waybill } from "../../support/command.js";
import { mcpServer } from "../../support/mcp-server.js";
import { nodeGateway } from "../../support/node-gateway.js";
import { PATIENT } from "../../support/team-agents.js";
import { browser, shows } from "../support/browser.js";
import { annAt, button, confirm, office, signIn } from "./office.js";

const open = await browser();
const scene = await office();
const { keys, agents, bank, tools } = scene;
const ledger = await mcpServer({
  register: (server) =>
    server.registerTool("balance", { outputSchema: z.object({ euros: z.number() }) }, () => new Promise(() => {})),
});
scene.settings.agents.ledger = { mcp: ledger.url, timeout: "200ms", onFailure: { then: "escalate" } };
const { url } = await nodeGateway(scene.settings);
const [admin, ann] = [adminOf(url, keys.root), await annAt(url, scene)];
const at = async (view, { key = keys.root, ...options } = {}) =>
  signIn(await open(`${url}/console#/${view}`, options), key);
const cardOf = (page, text) => page.getByRole("article").filter({ hasText: text });
const stateOf = async ({ id }) => (await ann.get(id)).status.state.replace("TASK_STATE_", "");
const boxesOf = (locator) =>
  locator.evaluateAll((all) => all.map((one) => JSON.stringify(one.getBoundingClientRect())));

test("no card moves as others come and go, so a second click hits no other task", async () => {
  const first = await ann.start("shipping__echo", "first");
  const page = await at("escalations", { viewport: { width: 1280, height: 1400 } });
  await cardOf(page, "first").waitFor();
  const second = await ann.start("shipping__echo", "second");
  await cardOf(page, "second").waitFor();
  const before = await boxesOf(button(page, "Retry"));

  // It fails again, and comes back as a new card.
  await button(cardOf(page, "first"), "Retry").dblclick({ delay: 80 });
  await shows(page, "is sent to shipping again");
  await cardOf(page, "first").nth(1).waitFor();
  await admin("POST", `/escalations/${second.id}`, { action: "fail" });
  await shows(cardOf(page, "second"), "no longer waits");
  expect((await boxesOf(button(page, "Retry"))).slice(0, 2)).toEqual(before);
  expect(agents.shipping.seen).toEqual(["first", "second", "first"]);

  await button(cardOf(page, "first").last(), "Fail").dblclick({ delay: 80 });
  await page.keyboard.press("Enter");
  expect(await stateOf(first)).toBe("WORKING");
  await button(page, "Fail the task").dblclick();
  await shows(page, "has failed for good");
  await button(page, "Clear finished").click();
  await shows(page, "Nothing waits for you");
});

test("a refusal stays, and so does what was typed", async () => {
  const client = await mcpClient(`${url}/mcp`, { key: keys["ann@sales"] });
  await client.listTools();
  const result = client.callTool({ name: "ledger__balance" });
  const page = await at("escalations");
  await button(page, "Retry").click();
  await shows(page.getByRole("dialog"), "may have run");
  await button(page, "Go back").click();

  await admin("POST", "/agents/editor/drain");
  later(() => admin("POST", "/agents/editor/undrain"));
  const dialog = await confirm(page, "Reroute", (one) => one.getByLabel("Reroute to").selectOption("editor"));
  await shows(dialog.getByRole("alert"), "editor is draining. The task keeps waiting.");
  await page.waitForResponse(/admin\/escalations\?|admin\/escalations$/);
  expect([await dialog.getByLabel("Reroute to").inputValue(), await dialog.getByRole("alert").count()]).toEqual([
    "editor",
    1,
  ]);
  await page.keyboard.press("Escape");

  // The answer's form is that of the tool's outputSchema.
  await confirm(page, "Answer", (one) => one.getByLabel("euros").fill("12.5"));
  await shows(page, "is completed");
  expect((await result).structuredContent).toEqual({ euros: 12.5 });
});

test("a refusal of a single click stays until it is dismissed", async () => {
  const task = await ann.start("shipping__echo", "third");
  const page = await at("escalations");
  await cardOf(page, "third").waitFor();
  await page.route(`**/escalations/${task.id}`, async (route) => {
    await admin("POST", `/escalations/${task.id}`, { action: "fail" });
    await route.continue();
  });
  await button(page, "Retry").click();
  await shows(page, "no longer waits");
  await shows(page.getByRole("alert"), "not waiting for an operator");
  await button(page, "Dismiss").click();
  await page.getByRole("alert").waitFor({ state: "detached" });
});

test("an approver who is no admin decides on a phone, and sees nothing else", async () => {
  const task = await ann.start("bank__pay", { to: "Hav\u200bglimt", amount: 2100 });
  const page = await at("tasks", {
    key: keys.finn,
    viewport: { width: 375, height: 700 },
    hasTouch: true,
    isMobile: true,
  });
  for (const text of ['"to": "Hav\\u{200b}glimt"', "arguments.amount > 1000", "need a second person"])
    await shows(page, text);
  expect(await page.getByRole("navigation").getByRole("link").allInnerTexts()).toEqual(["Approvals"]);

  // Wherever the first tap was, a second one there approves nothing.
  await button(page, "Approve").tap();
  const { x, y } = await button(page, "Approve the call").boundingBox();
  await button(page, "Go back").tap();
  await button(page, "Approve").evaluate(
    (one, top) => one.style.setProperty("translate", `0 ${top - one.getBoundingClientRect().top}px`),
    y,
  );
  for (const _ of ["first", "second"]) {
    await page.touchscreen.tap(x + 20, y + 10);
    await button(page, "Approve the call").tap({ trial: true });
  }
  await button(page, "Go back").tap();

  await confirm(page, "Deny", (dialog) => dialog.getByLabel("Reason").fill("Not our supplier."));
  await shows(page, "is denied");
  expect([JSON.stringify((await ann.get(task.id)).status), bank.callsOf("pay")]).toEqual([
    expect.stringContaining("Not our supplier."),
    [],
  ]);
});

test("drift marks the words that changed, hides nothing, and tells a change that was taken back", async () => {
  const [tool] = tools;
  const accepted = { ...tool, description: `${"Reads a file of the project. ".repeat(20)}It writes nothing.` };
  Object.assign(tool, accepted);
  const page = await at("drift");
  await confirm(page, "Accept read");
  await shows(page, "is in force");
  await button(page, "Clear finished").click();

  tool.description = accepted.description.replace("nothing", "anything");
  tool.inputSchema = { type: "object", properties: { "pa\u200bth": {} } };
  const card = page.getByRole("article");
  await shows(card, "pa\\u{200b}th");
  expect(await card.locator("del, ins").allTextContents()).toEqual(["nothing", "anything"]);

  // The change that was read is gone by the time of the click.
  await button(page, "Accept all").click();
  Object.assign(tool, accepted);
  await shows(page, "taken back by the agent");
  await shows(page, "back to what was accepted");
  await button(page, "Accept 0 changes").click();
  await shows(page.getByRole("alert"), "no longer at that version");
  await shows(page.getByRole("region", { name: "History" }).locator("ins"), "anything");
});

test("a table keeps its rows while the pointer is in it", async () => {
  await ann.send("older", { skill: "editor__echo" });
  const page = await at("tasks?agent=editor");
  await page.getByRole("link", { name: "older" }).hover();
  await ann.send("newer", { skill: "editor__echo" });
  await shows(page, "Paused");
  expect(await page.getByRole("cell").first().textContent()).toBe("older");
  await page.mouse.move(0, 0);
  await expect.poll(() => page.getByRole("cell").first().textContent(), PATIENT).toBe("newer");
});

test("a pool whose members are drained is down, and a frozen gateway is not shown as up", {
  timeout: 60_000,
}, async () => {
  const cwd = scratchFolder();
  const own = { one: scene.settings.agents.editor, all: { pool: ["one"] } };
  writeFileSync(`${cwd}/waybill.json`, JSON.stringify({ listen: "127.0.0.1:0", agents: own }));
  const { ready, child } = waybill(["serve"], { cwd });
  later(() => child.kill("SIGKILL"));
  const page = await open(`${await ready()}/console#/agents/one`);
  await button(page, "Drain").dblclick({ delay: 80 });
  await shows(page, "gets no new tasks");
  await page.getByRole("link", { name: "Agents" }).click();
  await shows(page.getByRole("row", { name: /^all/ }), "down");

  child.kill("SIGSTOP");
  await shows(page.getByRole("alert"), "The gateway does not answer");
  await shows(page.getByRole("row", { name: /^one/ }), "unknown");
  child.kill("SIGCONT");
  await shows(page.getByRole("row", { name: /^one/ }), "draining");
});
