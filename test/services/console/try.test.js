import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { adminOf } from "../../support/admin.js";
import { mcpStandIn } from "../../support/http.js";
import { body, documentOf, httpApi } from "../../support/http-api.js";
import { nodeGateway } from "../../support/node-gateway.js";
import { fakeGitHubToken } from "../../support/secrets.js";
import { say } from "../../support/talking-tools.js";
import { finish, PATIENT } from "../../support/team-agents.js";
import { browser, shows } from "../support/browser.js";
import { button, confirm, goTo, office, STATEMENT, signIn } from "./office.js";

const ID = "1234567890123456789";
/** In the way that pydantic writes a schema. */
const BOOKING = `{"type":"object","required":["guest","room","label"],"$defs":{
  "Room":{"enum":["single","double"],"title":"Room","type":"string"},
  "Guest":{"type":"object","required":["name"],"properties":{"name":{"type":"string"},
    "partner":{"anyOf":[{"$ref":"#/$defs/Guest"},{"type":"null"}],"default":null}}}},
  "properties":{"guest":{"$ref":"#/$defs/Guest"},"room":{"$ref":"#/$defs/Room"},"label":{"type":"string"},
    "wish":{"anyOf":[{"type":"string"},{"type":"null"}],"default":null},
    "remark":{"anyOf":[{"type":"string"},{"type":"null"}],"default":null},
    "extras":{"type":"object","additionalProperties":{"type":"integer"}},
    "row":{"enum":[${ID}]},"price":{"type":"number","default":${ID}}}}`;

const open = await browser();
const scene = await office();
const { keys, agents, bank } = scene;
const hotel = await mcpStandIn({
  "tools/list": (_, response, id) =>
    void response
      .writeHead(200, { "content-type": "application/json" })
      .end(
        `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":{"tools":[{"name":"book","inputSchema":${BOOKING}}]}}`,
      ),
  "tools/call": () => say("booked"),
});
const upload = body("multipart/form-data", {
  type: "object",
  properties: { scan: { type: "string", format: "binary" } },
});
const api = await httpApi({
  "/api.json": documentOf({ "POST /scans": { requestBody: { ...upload, required: true } } }),
});
Object.assign(scene.settings.agents, { hotel: { mcp: hotel.url }, api: { openapi: `${api.url}/api.json` } });
const gateway = await nodeGateway(scene.settings);
const { url } = gateway;
const at = async (query, options) => signIn(await open(`${url}/console#/try?${query}`, options), keys.root);
const reply = (page) => page.getByRole("region", { name: "Reply" });
const field = (page, name) =>
  page.locator(".field").filter({ has: page.locator(`> .summary span:text-is("${name}")`) });
const tool = (page, name, label) => button(field(page, name).locator("> .summary"), label).click();

test("zod's nested objects, lists and unions are a form, which raw JSON and curl carry on", async () => {
  const page = await at("agent=bank&skill=order", { permissions: ["clipboard-read", "clipboard-write"] });
  await page.getByLabel("customer").fill("O'Neill $HOME `id`");
  await page.getByLabel("city").fill("Bergen");
  await button(page, "Add to lines").click();
  await page.getByLabel("sku").fill("K-2");
  await page.getByLabel("quantity").fill("12");
  await page.getByLabel("Kind of payment").selectOption("card");
  await page.getByLabel("last4").fill("0042");

  await button(page, "Raw JSON").click();
  const raw = await page.getByLabel("JSON").inputValue();
  await page.getByLabel("JSON").fill(raw.slice(1));
  await button(page, "Send").click();
  await shows(page.getByRole("alert"), "That is not JSON");
  await page.getByLabel("JSON").fill(raw.replace("Bergen", "Oslo"));
  await button(page, "Raw JSON").click();
  expect([await page.getByLabel("city").inputValue(), await page.getByLabel("last4").inputValue()]).toEqual([
    "Oslo",
    "0042",
  ]);
  await button(page, "Send").click();
  await shows(reply(page), "is placed");

  await button(page, "Copy as curl").click();
  await shows(page, "Copied.");
  const command = await page.evaluate(() => navigator.clipboard.readText());
  const { stdout } = await promisify(execFile)("sh", ["-c", command], {
    env: { ...process.env, WAYBILL_KEY: keys.root },
  });
  const order = {
    customer: "O'Neill $HOME `id`",
    shipTo: { city: "Oslo" },
    lines: [{ sku: "K-2", quantity: 12 }],
    payment: { by: "card", last4: "0042" },
  };
  expect([stdout, command.includes(keys.root)]).toEqual([expect.stringContaining("is placed"), false]);
  expect(bank.callsOf("order").map((call) => call.arguments)).toEqual([order, order]);
});

test("pydantic's references, nulls and maps are a form, which keeps empty texts and digits", async () => {
  const page = await at("agent=hotel&skill=book");
  expect(await page.getByLabel("price").getAttribute("placeholder")).toBe(ID);
  await page.getByRole("textbox", { name: "name" }).fill("Ada");
  await tool(page, "partner", "Add");
  await page.getByRole("textbox", { name: "name" }).last().fill("Bo");
  await page.getByLabel("room").selectOption("double");
  await tool(page, "wish", "Null");
  await tool(page, "remark", "Empty");
  await tool(page, "extras", "Add");
  await page.getByLabel("Another key").fill("towels");
  await page.keyboard.press("Enter");
  await page.getByLabel("towels").fill("2");
  await page.getByLabel("row").selectOption({ label: ID });
  await page.getByLabel("price").fill("10.50");
  const [request] = await Promise.all([page.waitForRequest(/message:stream/), button(page, "Send").click()]);
  expect(request.postData()).toContain(
    `{"guest":{"name":"Ada","partner":{"name":"Bo"}},"room":"double","label":"","wish":null,"remark":"","extras":{"towels":2},"row":${ID},"price":10.50}`,
  );
  await shows(reply(page), "booked");
});

test("a file goes to an HTTP API, and one in a result is saved", async () => {
  const page = await at("agent=api");
  await page.getByLabel("scan").setInputFiles({ name: "a b.pdf", mimeType: "application/pdf", buffer: STATEMENT });
  await shows(page, "8 bytes");
  await button(page, "Send").click();
  await shows(page.getByRole("status"), "completed");
  const { body: sent, headers } = api.last();
  const scan = (await new Response(sent, { headers: { "content-type": headers["content-type"] } }).formData()).get(
    "scan",
  );
  expect([scan.name, Buffer.from(await scan.arrayBuffer())]).toEqual(["a b.pdf", STATEMENT]);

  await page.goto(`${url}/console#/try?agent=bank&skill=statement`);
  await shows(page, "this month's statement");
  await button(page, "Send").click();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: /^Save/ }).click(),
  ]);
  expect(readFileSync(await download.path())).toEqual(STATEMENT);
});

test("a link to a missing skill opens no other, and a tool's question is a form", async () => {
  const page = await at("agent=bank&skill=gone");
  await shows(page.getByRole("alert"), 'bank offers no skill "gone"');
  expect(await button(page, "Send").count()).toBe(0);
  await page.getByLabel("Skill").selectOption("paint");
  await button(page, "Send").click();
  await page.getByLabel("colour").selectOption("blue");
  await button(page, "Answer").click();
  await shows(page, '"colour":"blue"');
});

test("by keyboard alone, a task is begun, told of a stripped secret, and answered", async () => {
  const page = await at("agent=writer");
  await page.getByLabel("Message").waitFor();
  for (const _ of ["agent", "skill", "message"]) await page.keyboard.press("Tab");
  await page.keyboard.insertText(`write with ${fakeGitHubToken()}`);
  await page.keyboard.press("Control+Enter");
  const asking = await agents.writer.next();
  asking.status("WORKING", "thinking");
  asking.status("INPUT_REQUIRED", "How long?");
  asking.end();
  await shows(page, "thinking");
  await shows(page, "stripped 1 secret: github-token");
  // The question takes the focus from nobody.
  const isAt = (label) => page.getByLabel(label).evaluate((one) => one === document.activeElement);
  expect([await isAt("Your answer"), await isAt("Message")]).toEqual([false, true]);
  for (let tabs = 0; tabs < 10 && !(await isAt("Your answer")); tabs++) await page.keyboard.press("Tab");
  await page.keyboard.type("short");
  await page.keyboard.press("Control+Enter");
  const turn = await agents.writer.next();
  for (const [at, word] of ["Once ", "upon ", "a ", "time. "].entries()) turn.artifact(word, { append: at > 0 });
  await shows(page, "Once upon a time.");
  turn.status("COMPLETED");
  turn.end();
  await shows(page.getByRole("status"), "completed");
});

test("what is typed for one question reaches no other, and an untouched form asks first", async () => {
  const page = await at("agent=writer");
  await page.getByLabel("Message").fill("tidy up");
  await button(page, "Send").click();
  const ask = async (question) => {
    const turn = await agents.writer.next();
    turn.status("INPUT_REQUIRED", question);
    turn.end();
  };
  await ask("Which folder?");
  await page.getByLabel("Your answer").fill("yes, the old");
  const id = new URLSearchParams(page.url().split("?")[1]).get("task");
  await adminOf(url, keys.olga)("POST", `/tasks/${id}/answer`, { parts: [{ text: "all" }] });
  await ask([{ text: "Wipe it?" }, { data: { type: "object", properties: {} } }]);
  await shows(page.getByRole("alert"), "no longer asks this");
  expect([await page.getByLabel("Your answer").inputValue(), await button(page, "Answer").isDisabled()]).toEqual([
    "yes, the old",
    true,
  ]);
  await button(page, "Discard it").click();
  await shows(page, "Wipe it?");
  await button(page, "Answer").click();
  await shows(page.getByRole("dialog"), "Wipe it?");
  await button(page, "Go back").click();
  await confirm(page, "Decline");
  const turn = await agents.writer.next();
  expect(turn.message.parts).toMatchObject([{ data: { action: "decline" } }]);
  finish(turn);
});

test("a task is there on coming back, is not run twice unasked, and can be canceled", async () => {
  const page = await at("agent=writer");
  await page.getByLabel("Message").fill("take your time");
  await button(page, "Send").click();
  (await agents.writer.next()).status("WORKING", "thinking");
  await shows(page, "thinking");
  await goTo(page, "Agents");
  await goTo(page, "Try");
  await shows(page, "thinking");
  await button(page, "Send").click();
  await shows(page.getByRole("dialog"), "has not ended");
  await page.reload();
  await confirm(page, "Cancel");
  await shows(page.getByRole("status"), "canceled");
  await expect.poll(() => agents.writer.canceled, PATIENT).toHaveLength(1);
});

test("a message whose reply was lost runs once, however often it is sent", async () => {
  const page = await at("agent=bank&skill=pay");
  await page.getByLabel("amount").fill("7");
  await page.route("**/message:stream", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button(page, "Send").click();
  await shows(page.getByRole("alert"), "it will run only once");
  await shows(page, "Sent, but no reply came");
  await button(page, "Send").click();
  await shows(reply(page), "paid");
  await button(page, "Send").click();
  await shows(page.getByRole("dialog"), "just made this very call");
  expect(bank.callsOf("pay")).toHaveLength(1);
});

test("after a restart, a try shows how its task has ended", async () => {
  const settings = { agents: { bank: { mcp: bank.url } }, limits: { drain: "1ms" } };
  const own = await nodeGateway(settings);
  const page = await open(`${own.url}/console#/try?agent=bank&skill=hang`);
  await button(page, "Send").click();
  await expect.poll(() => bank.callsOf("hang"), PATIENT).toHaveLength(1);
  await own.restart();
  await shows(page.getByRole("status"), "failed");
  await button(page, "Send").click();
  await shows(page.getByRole("dialog"), "may have run");
});
