/** An operator's whole day, from an empty start. It runs on each platform. */
import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { adminOf } from "../../support/admin.js";
import { bearer, textOf } from "../../support/clients.js";
import { PATIENT } from "../../support/team-agents.js";
import { shows } from "../support/browser.js";
import { annAt, button, confirm, goTo, signIn } from "./office.js";

export async function workADay({ open, url, scene, restart }) {
  const { keys, agents, bank, tools } = scene;
  const [page, other] = await Promise.all(
    ["root", "olga"].map(async (name) => signIn(await open(`${url}/console`), keys[name])),
  );
  const ann = await annAt(url, scene);
  const stateOf = async ({ id }) => (await ann.get(id)).status.state.replace("TASK_STATE_", "");
  await shows(page, "No call has ended");

  // A double click pays once.
  await page.getByLabel("Search").fill("pays an amount");
  await page.getByRole("link", { name: "bank / pay" }).click();
  await page.getByRole("textbox", { name: "to text" }).fill("Nordfrakt");
  await page.getByLabel("amount").fill("40");
  await button(page, "Send").dblclick({ delay: 60 });
  await shows(page.getByRole("region", { name: "Reply" }), "paid");

  // Two operators decide on one call.
  const payment = await ann.start("bank__pay", { to: "Havglimt", amount: 5000 });
  await Promise.all([page, other].map((one) => goTo(one, "Approvals")));
  await button(other, "Deny").click();
  await confirm(page, "Approve");
  await shows(page, "is approved");
  await button(other, "Deny the call").click();
  await shows(other.getByRole("alert"), "no longer waits");
  await expect.poll(() => stateOf(payment), PATIENT).toBe("COMPLETED");
  expect(bank.callsOf("pay").map((call) => call.arguments.amount)).toEqual([40, 5000]);

  // Another caller's task streams, and its question outlasts a restart.
  const letter = await ann.start("writer__echo", "Write to Havglimt");
  const turn = await agents.writer.next();
  await page.goto(`${url}/console#/tasks?caller=SALES&agent=writer`);
  await page.getByRole("link", { name: "Write to Havglimt" }).click();
  await shows(page, "Nothing yet");
  turn.artifact("Dear ");
  turn.artifact("friends, ", { append: true });
  await shows(page, "Dear friends,");
  turn.status("INPUT_REQUIRED", "Formal?");
  turn.end();
  await page.getByLabel("Your answer").fill("Quite");
  await restart();
  await button(page, "Answer").click();
  await agents.writer.finish("Yours faithfully");
  await shows(page, "Yours faithfully");
  await shows(page, "The operator root answered writer");
  expect(await stateOf(letter)).toBe("COMPLETED");

  const parcel = await ann.start("shipping__echo", "Book a pallet");
  await goTo(page, "Escalations");
  await confirm(page, "Reroute", (dialog) => dialog.getByLabel("Reroute to").selectOption("desk"));
  await expect.poll(() => stateOf(parcel), PATIENT).toBe("COMPLETED");
  expect(textOf(await ann.get(parcel.id))).toBe("It is on its way.");

  tools[0].description = "Reads any file of the project.";
  await goTo(page, "Drift");
  await page.getByRole("article").locator("ins", { hasText: "any" }).waitFor();
  await confirm(page, "Accept all");
  await shows(page, "are in force");
  const pending = async () => (await adminOf(url, keys.root)("GET", "/waiting")).body;
  await expect.poll(pending, PATIENT).toEqual({ approvals: 0, escalations: 0, drift: 0, questions: 0 });

  await goTo(page, "Access");
  await confirm(page, "Issue a key", async (dialog) => {
    await dialog.getByLabel("Name").fill("nightly");
    await dialog.getByLabel("support").check();
  });
  const key = await page.getByRole("dialog").locator("pre").textContent();
  const statusWithKey = async () => (await fetch(`${url}/agents`, { headers: bearer(key) })).status;
  await expect.poll(statusWithKey, PATIENT).toBe(200);
  await button(page, "Done").click();
  await confirm(page, "Revoke the key of nightly");
  await expect.poll(statusWithKey, PATIENT).toBe(401);

  await goTo(page, "Audit");
  await page.getByLabel("Target").fill("nightly");
  await shows(page, "DELETE /admin/api-keys");
  await page.getByLabel("Target").fill("");
  await page.getByLabel("Action").fill("approve");
  await shows(page.getByRole("row", { name: /root/ }), "rule large-payments");
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Export CSV").click()]);
  expect(
    readFileSync(await download.path(), "utf8")
      .trim()
      .split("\r\n"),
  ).toEqual([
    expect.stringContaining('"actor","action"'),
    expect.stringContaining('"root","approve","bank/pay","approved"'),
  ]);

  await goTo(page, "Overview");
  await page.getByRole("link", { name: "Last day" }).click();
  await page.reload();
  await shows(page.getByRole("figure", { name: /^Calls/ }), /^4$/);
  await shows(page.getByRole("table", { name: "Usage by caller" }).getByRole("row", { name: /ann@sales/ }), /^3$/);
}
