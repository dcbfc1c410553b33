import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { a2aAgent } from "../../support/a2a-agent.js";
import { bearer } from "../../support/clients.js";
import { gateway } from "../../support/gateway.js";
import { identityProvider } from "../../support/people.js";
import { fakeKey } from "../../support/secrets.js";
import { browser, shows } from "../support/browser.js";

const open = await browser();
const agents = { echo: { a2a: (await a2aAgent()).url } };
const PATIENT = { timeout: 10_000 };
const ACCOUNT = { name: "Sign in with your account" };

async function rig({ tokenLifetime, at = "/console" } = {}) {
  const idp = await identityProvider({ ann: { groups: ["ops"] }, bob: {} });
  const { url } = await gateway({
    agents,
    roles: { operator: { admin: true } },
    oauth: {
      issuer: idp.url,
      signIn: { ...idp.client, scopes: ["email", "groups"], tokenLifetime },
      allow: "*",
      claims: { groups: { ops: { roles: ["operator"] } } },
    },
  });
  const page = await open(url + at, { origins: [idp.url] });
  const statusWith = async (token) => (await fetch(`${url}/admin/tasks`, { headers: bearer(token) })).status;
  const tokenRequests = () => page.seen.urls.filter((address) => address === `${url}/oauth/token`).length;
  return { idp, url, page, statusWith, tokenRequests };
}

async function signIn(page, name) {
  await page.getByRole("button", ACCOUNT).click();
  await page.getByLabel("Name").fill(name);
  await page.keyboard.press("Enter");
}

const entered = (page) => page.getByRole("button", { name: "Sign out" }).waitFor();
const storageOf = (page) => page.evaluate(() => ({ ...sessionStorage }));
const loginIn = async (page) => JSON.parse(Object.values(await storageOf(page))[0]);

/** Changes the tab's login, and has every region load at once. */
const changeLogin = (page, changes) =>
  page.evaluate((changes) => {
    const key = sessionStorage.key(0);
    sessionStorage.setItem(key, JSON.stringify({ ...JSON.parse(sessionStorage.getItem(key)), ...changes }));
    document.dispatchEvent(new Event("visibilitychange"));
  }, changes);

test("an admin signs in, is back at the view they asked for, and revokes the login by signing out", async () => {
  const { url, page, statusWith } = await rig({ at: "/console/#/try?agent=echo&skill=echo" });
  await signIn(page, "ann");
  await page.getByLabel("Message").fill("hello");
  expect(page.url()).toBe(`${url}/console#/try?agent=echo&skill=echo`);
  await page.getByRole("button", { name: "Send" }).click();
  await shows(page.getByRole("status"), "completed");
  await page.reload();
  await entered(page);

  const { accessToken, refreshToken } = await loginIn(page);
  const elsewhere = JSON.stringify([page.seen.urls, await page.context().storageState()]);
  for (const token of [accessToken, refreshToken]) expect(elsewhere).not.toContain(token);
  expect(await statusWith(accessToken)).toBe(200);
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByRole("button", ACCOUNT).waitFor();
  expect(await storageOf(page)).toEqual({});
  await expect.poll(() => statusWith(accessToken), PATIENT).toBe(401);
});

test("someone who is no admin is pointed to their account, and someone unknown is told so", async () => {
  const { page } = await rig();
  await signIn(page, "eve");
  await shows(page.getByRole("alert"), /refused|denied/);
  await signIn(page, "bob");
  await shows(page.getByRole("alert"), "The console is for callers with admin");
  expect(await storageOf(page)).toEqual({});
  await page.getByRole("link", { name: "your account" }).click();
  await shows(page, "What you may use");
});

test.each(["state", "iss"])("an answer with another %s is not redeemed", async (field) => {
  const { url, page, tokenRequests } = await rig();
  const leaving = page.waitForRequest(/\/oauth\/authorize/);
  await page.getByRole("button", ACCOUNT).click();
  const state = new URL((await leaving).url()).searchParams.get("state");
  await page.getByLabel("Name").waitFor();
  await page.goto(`${url}/console?${new URLSearchParams({ code: "code", state, iss: url, [field]: "other" })}`);
  await shows(page.getByRole("alert"), "not begun in this tab");
  expect([page.url(), tokenRequests()]).toEqual([`${url}/console`, 0]);
});

test.each([
  ["due", { renewAt: 0 }],
  ["refused", { accessToken: "stale" }],
])("parallel requests share one refresh of a token that is %s", async (_, changes) => {
  const { idp, page, statusWith, tokenRequests } = await rig();
  await signIn(page, "ann");
  await shows(page, "of 1 agent");
  const before = await loginIn(page);
  idp.delay = 200;
  await changeLogin(page, changes);
  await expect.poll(async () => (await loginIn(page)).refreshToken, PATIENT).not.toBe(before.refreshToken);
  await page.getByRole("link", { name: "Tasks", exact: true }).click();
  await shows(page, /No task/);
  expect([tokenRequests(), await statusWith((await loginIn(page)).accessToken)]).toEqual([2, 200]);
});

test("the login outlasts its tokens, and an outage of the provider", async () => {
  const { idp, page } = await rig({ tokenLifetime: "1s" });
  await signIn(page, "ann");
  await entered(page);
  idp.isDown = true;
  await shows(page.getByRole("alert"), "may be out of date");
  idp.isDown = false;
  await page.getByRole("alert").waitFor({ state: "detached" });
  await entered(page);
});

test("a duplicated tab that reuses a refresh token ends at the sign-in view, as does the first", async () => {
  const { url, page, tokenRequests } = await rig();
  await signIn(page, "ann");
  await entered(page);
  const [copied, before] = [await storageOf(page), await loginIn(page)];
  const twin = await open(`${url}/console`);
  await twin.getByRole("button", ACCOUNT).waitFor();
  await twin.evaluate((items) => Object.assign(sessionStorage, items), copied);
  await twin.reload();
  await entered(twin);
  await changeLogin(page, { renewAt: 0 });
  await expect.poll(async () => (await loginIn(page)).refreshToken, PATIENT).not.toBe(before.refreshToken);
  await changeLogin(twin, { renewAt: 0 });
  for (const tab of [twin, page]) {
    await shows(tab.getByRole("alert"), "Your sign-in has ended");
    await tab.getByRole("button", ACCOUNT).waitFor();
    expect(await storageOf(tab)).toEqual({});
  }
  await sleep(500);
  expect(tokenRequests()).toBe(3);
});

test("without signIn there is only the key's form", async () => {
  const { url } = await gateway({ agents, callers: { root: { key: fakeKey(), admin: true } } });
  const page = await open(`${url}/console`);
  await page.getByLabel("Admin key").waitFor();
  expect(await page.getByRole("button").allTextContents()).toEqual(["Sign in"]);
});
