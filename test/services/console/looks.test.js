/** Every view of a busy gateway, as axe-core and a narrow screen find it. */
import { setTimeout as sleep } from "node:timers/promises";
import axe from "axe-core";
import { expect, test } from "vitest";
import { adminOf } from "../../support/admin.js";
import { bearer } from "../../support/clients.js";
import { credentialsOf } from "../../support/keyed.js";
import { nodeGateway } from "../../support/node-gateway.js";
import { fakeKey } from "../../support/secrets.js";
import { browser, shows } from "../support/browser.js";
import { annAt, button, office, signIn } from "./office.js";

const [AGENTS, TASKS] = [200, 10_000];
const nameOf = (number) => `customer-service-agent-europe-${number}`;

const open = await browser();
const scene = await office();
const { keys, settings, tools } = scene;
for (let number = 0; number < AGENTS; number++) {
  settings.agents[nameOf(number)] = { run: ({ text }) => text, description: `Serves the district d${number}x.` };
}
const { url } = await nodeGateway(settings);
const ann = await annAt(url, scene);
const letter = await ann.send("The first letter", { skill: "letter__ask" });

let sent = 0;
await Promise.all(
  Array.from({ length: 16 }, async () => {
    while (sent++ < TASKS) {
      const params = { name: `${nameOf(sent % AGENTS)}__ask`, arguments: { message: `Question ${sent}` } };
      const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
      const headers = { ...bearer(keys.olga), "content-type": "application/json" };
      await (await fetch(`${url}/mcp`, { method: "POST", headers, body })).text();
    }
  }),
);
await ann.start("shipping__echo", "Book a pallet");
await ann.start("bank__pay", { to: "Havglimt", amount: 5000 });
const asking = await ann.start("painter__echo", "Paint it");
await credentialsOf(url, keys["ann@sales"]).put("crm", fakeKey());
await adminOf(url, keys.root)("POST", "/api-keys", { name: "nightly", roles: ["support"], expiresIn: "90d" });
tools[0].description = "Reads any file.";

test("among 200 agents and 10,000 tasks, one is found on a phone and by keyboard", async () => {
  const page = await signIn(await open(`${url}/console#/tasks`, { viewport: { width: 375, height: 700 } }), keys.root);
  await shows(page, /10,004 tasks/);
  await page.keyboard.press("/");
  await page.keyboard.type("d137x");
  const link = page.getByRole("link", { name: nameOf(137), exact: true });
  await shows(page, "1 agent");
  expect(await link.evaluate(({ parentElement: cell }) => cell.scrollWidth <= cell.clientWidth)).toBe(true);
  await page.reload();
  await page.getByLabel("Search").press("End");
  await link.waitFor();
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: nameOf(137) }).waitFor();

  // The oldest task of all had the editor only as a step.
  for (const query of ["agent=editor", `id=${letter.id.slice(-8)}`, "caller=SALES&state=TASK_STATE_COMPLETED"]) {
    await page.goto(`${url}/console#/tasks?${query}`);
    await page.reload();
    await shows(page, "The first letter");
    await shows(page, /^1 task$/);
  }
});

test.for([
  ["wide and light", { viewport: { width: 1280, height: 800 } }],
  ["375 px wide and dark", { viewport: { width: 375, height: 700 }, colorScheme: "dark" }],
])("%s, no view has a serious fault or overflows", { timeout: 120_000 }, async ([, options]) => {
  const page = await open(`${url}/console`, options);
  const faults = [];
  const inspect = async (text) => {
    await shows(page, text);
    await sleep(50);
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate(() => globalThis.axe.run({ resultTypes: ["violations"] }));
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    faults.push(...serious.map(({ id, nodes }) => `${text}: ${id} at ${nodes[0].html}`));
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) faults.push(`${text}: too wide`);
  };
  await inspect("Admin key");
  await signIn(page, keys.root);
  for (const [view, text, dialog] of [
    ["overview", "the busiest"],
    ["agents?q=ask", "the best"],
    ["agents/bank", "Places an order"],
    ["tasks", "Paint it"],
    [`tasks/${letter.id}`, "2 of 2 verified"],
    [`tasks/${asking.id}`, "Your answer"],
    ["try?agent=bank&skill=order", "Add to lines"],
    ["approvals", "large-payments", "Deny"],
    ["escalations", "Book a pallet", "Reroute"],
    ["drift", "Accept all"],
    ["access", "nightly", "Issue a key"],
    ["audit?actor=ann", "letter/ask"],
  ]) {
    await page.goto(`${url}/console#/${view}`);
    await inspect(text);
    if (!dialog) continue;
    await button(page, dialog).click();
    await inspect("Go back");
  }
  await page.goto(`${url}/account`);
  await page.getByLabel(/key/i).fill(keys.finn);
  await page.keyboard.press("Enter");
  await inspect("Waiting for you");
  expect(faults).toEqual([]);
});
