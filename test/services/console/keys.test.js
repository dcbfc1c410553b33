import { writeFileSync } from "node:fs";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { expect, onTestFinished, test, vi } from "vitest";
import { nodePlatform } from "../../../adapters/node/index.ts";
import { ConsoleLogins } from "../../../src/auth/callers/console-login.ts";
import { createGateway } from "../../../src/index.ts";
import { a2aAgent } from "../../support/a2a-agent.js";
import { later, scratchFolder } from "../../support/cleanup.js";
import { listen } from "../../support/http.js";
import { fakeKey } from "../../support/secrets.js";
import { browser, shows } from "../support/browser.js";
import { CTRL_C, onTerminal } from "../support/terminal.js";

const open = await browser();
const agents = { echo: { a2a: (await a2aAgent()).url } };
const keys = { operator: fakeKey(), user: fakeKey() };
const callers = { operator: { key: keys.operator, admin: true, allow: "*" }, user: { key: keys.user, allow: "*" } };

async function signIn(page, key) {
  await page.getByLabel("Admin key").fill(key);
  await page.locator("[type=submit]:not([aria-disabled=true])").waitFor();
  await page.keyboard.press("Enter");
}

/** Calls the first agent, and follows the task to its trail. */
async function tryOut(page, owner) {
  await page.getByRole("link", { name: "Try", exact: true }).click();
  await page.getByLabel("Message").fill("hello");
  await page.getByRole("button", { name: "Send" }).click();
  await shows(page.getByRole("status"), "completed");
  await page.getByRole("link", { name: "See its trail" }).click();
  await shows(page, `${owner} → echo`);
  await shows(page, "1 of 1 verified");
}

async function served(settings) {
  const cwd = scratchFolder();
  writeFileSync(`${cwd}/waybill.yaml`, JSON.stringify({ listen: "127.0.0.1:0", agents, ...settings }));
  const terminal = onTerminal(["serve"], { cwd });
  // A terminal that closes only makes the gateway reload.
  later(() => terminal.answer("", CTRL_C).then(() => terminal.exit));
  await terminal.answer("mcpServers", "");
  const [, link, url] = /Console +((\S+)\/console\S*)/.exec(terminal.screen());
  return { url, link };
}

test("the start-up link signs in once, and signing out ends its key", async () => {
  const { url, link } = await served({ callers });
  const page = await open(link);
  await shows(page, "Agents");
  expect(page.url()).toBe(`${url}/console#/`);
  await page.reload();
  await tryOut(page, "(console)");
  await shows((await open(link)).getByRole("alert"), "That link was used or has expired");

  const [key] = Object.values(await page.evaluate(() => ({ ...sessionStorage })));
  const status = async () =>
    (await fetch(`${url}/admin/agents`, { headers: { authorization: `Bearer ${key}` } })).status;
  expect(await status()).toBe(200);
  await page.getByRole("button", { name: "Sign out" }).click();
  await expect.poll(status, { timeout: 10_000 }).toBe(401);
});

test("without callers, the link opens the console as the local caller", async () => {
  await tryOut(await open((await served()).link), "(local)");
});

test("a token lasts ten minutes and is no key, and its key lasts twelve hours", () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  const passes = new ConsoleLogins();
  const [used, unused] = [passes.issue(), passes.issue()];
  const login = passes.redeem(used);
  expect(passes.authenticate(unused)).toBeUndefined();
  vi.setSystemTime(Date.now() + 10 * 60_000);
  expect(passes.redeem(unused)).toBeUndefined();
  expect(passes.authenticate(login)).toMatchObject({ admin: true });
  vi.setSystemTime(Date.now() + 12 * 3_600_000);
  expect(passes.authenticate(login)).toBeUndefined();
});

test("under a base path it takes an admin's key alone, keeps it in the tab, and asks again once it is revoked", async () => {
  const settings = { store: "sqlite::memory:", agents, callers };
  const gateway = createGateway({ platform: nodePlatform({ env: {} }), ...settings });
  later(gateway.close);
  const { url } = await listen(getRequestListener(new Hono().route("/in/here", gateway.app).fetch));
  const page = await open(`${url}/in/here/console/`);
  await signIn(page, fakeKey());
  await shows(page.getByRole("alert"), "The key is not known");
  await signIn(page, keys.user);
  await shows(page.getByRole("alert"), "admin: true");
  await signIn(page, keys.operator);
  await tryOut(page, "operator");
  const kept = [page.url(), page.seen.urls, await page.context().storageState()];
  expect(JSON.stringify(kept)).not.toContain(keys.operator);

  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Admin key").waitFor();
  expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
  await signIn(page, keys.operator);
  await shows(page, "1 of 1 verified");
  await gateway.reload({ ...settings, callers: { user: callers.user } });
  // The page polls, so it may have heard of this already, and then has no tab to click.
  await page.goto(`${url}/in/here/console/#/agents`);
  await shows(page.getByRole("alert"), "The key is not known");
  await page.getByLabel("Admin key").waitFor();
  expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
});
