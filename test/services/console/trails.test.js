import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { SqliteDriver } from "../../../adapters/node/store/sqlite.ts";
import { a2aAgent } from "../../support/a2a-agent.js";
import { later } from "../../support/cleanup.js";
import { a2aClient } from "../../support/clients.js";
import { waybill } from "../../support/command.js";
import { nodeGateway } from "../../support/node-gateway.js";
import { fakeGitHubToken } from "../../support/secrets.js";
import { PATIENT, sayer, settingsOf, started } from "../../support/team-agents.js";
import { browser, shows } from "../support/browser.js";
import { button } from "./office.js";

const MARKUP = `<img src="/planted" onerror="alert(1)"><script>alert(2)</script>`;
const SCRIPT_URL = "javascript:alert(3)";

const open = await browser();
const agents = await started({
  echo: sayer("said"),
  odd: a2aAgent({
    card: {
      name: MARKUP,
      description: MARKUP,
      documentationUrl: SCRIPT_URL,
      iconUrl: "/planted",
      skills: [{ id: "echo", name: MARKUP, description: MARKUP, examples: [MARKUP] }],
    },
    execute(turn) {
      turn.artifact([
        { text: MARKUP },
        { url: SCRIPT_URL },
        { data: { [MARKUP]: MARKUP } },
        { raw: btoa(MARKUP), mediaType: "text/html", filename: MARKUP },
      ]);
      turn.status("COMPLETED");
    },
  }),
});
const { url, directory } = await nodeGateway({
  agents: { ...settingsOf(agents), team: { pipeline: ["echo", "odd"] } },
});
const client = await a2aClient(url);
const at = (view, options) => open(`${url}/console#/${view}`, options);

test("a trail shows what was stripped, and a handle that was altered in the store as broken", async () => {
  const { id } = await client.send(`use ${fakeGitHubToken()}`, { skill: "team__ask" });
  const page = await at(`tasks/${id}`);
  await shows(page, "2 of 2 verified");
  await page.locator("summary", { hasText: "team → echo" }).press("Enter");
  await shows(page, "github-token at /parts/0/text");
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download trail").click()]);
  const file = await download.path();
  const verified = await waybill(["verify", file, "--jwks", `${url}/.well-known/jwks.json`]).exit;
  expect(verified).toEqual({ code: 0, stderr: "", stdout: expect.stringContaining("trail, sound") });

  const [{ task, handle }] = JSON.parse(readFileSync(file, "utf8")).handoffs;
  const [header, claims, signature] = handle.split(".");
  const altered = Buffer.from(claims, "base64url").toString().replace("use ", "forged ");
  const forged = [header, Buffer.from(altered).toString("base64url"), signature].join(".");
  const driver = new SqliteDriver(`${directory}/.waybill/state.db`);
  later(() => driver.close());
  await driver.batch([{ sql: "UPDATE handoffs SET handle = ? WHERE task = ?", params: [forged, task] }]);
  await page.reload();
  await shows(page, "1 of 2 broken");
  await page.locator("summary", { hasText: "broken" }).click();
  await shows(page, "HANDLE_BAD_SIGNATURE");
  expect(await page.locator("main").textContent()).not.toContain("forged");
});

test("the audit log's export verifies", async () => {
  await client.send("hello", { skill: "echo__echo" });
  const page = await at("audit");
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Export signed log").click()]);
  const verified = await waybill(["verify", await download.path(), "--jwks", `${url}/.well-known/jwks.json`]).exit;
  expect(verified).toEqual({ code: 0, stderr: "", stdout: expect.stringContaining("sound") });
});

test("what agents write stays text, on a narrow dark screen that nothing overflows", async () => {
  const page = await at("try?agent=odd", { viewport: { width: 375, height: 800 }, colorScheme: "dark" });
  const isInert = async (text) => {
    await shows(page, text);
    expect(await page.locator("main :is(img, script, iframe, a:not([href^='#/']))").count()).toBe(0);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
  };
  await page.getByLabel("Message").fill(MARKUP + "w".repeat(300));
  await button(page, "Send").click();
  await isInert(SCRIPT_URL);
  await page.getByRole("link", { name: "See its trail" }).click();
  await page.locator("summary", { hasText: "odd" }).click();
  await isInert(SCRIPT_URL);
  for (const [view, text] of [
    ["tasks", MARKUP],
    ["agents/odd", SCRIPT_URL],
    ["agents?q=img", MARKUP],
    [`agents/${encodeURIComponent(MARKUP)}`, "There is no agent"],
  ]) {
    await page.goto(`${url}/console#/${view}`);
    await isInert(text);
  }
  expect(page.seen.urls.join()).not.toContain("/planted");
  expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe("rgb(17, 18, 21)");

  await expect(page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<b>"))).rejects.toThrow("Trusted");
  await expect.poll(() => page.seen.faults.splice(0), PATIENT).not.toEqual([]);
});
