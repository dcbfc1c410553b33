/** A small company's gateway, with something of each kind for the console to show, and the steps of an operator. */
import * as z from "zod";
import { a2aClient } from "../../support/clients.js";
import { mcpStandIn } from "../../support/http.js";
import { mcpServer } from "../../support/mcp-server.js";
import { fakeKey } from "../../support/secrets.js";
import { registerTalkingTools, say } from "../../support/talking-tools.js";
import { asker, LATER, puppet, sayer, settingsOf, started } from "../../support/team-agents.js";
import { worker } from "../../support/worker.js";

export const STATEMENT = Buffer.from([37, 80, 68, 70, 0, 255, 13, 10]);

const address = z.object({ city: z.string(), postcode: z.string().nullable().optional() });
const ORDER = z.object({
  customer: z.string().describe("As it is printed on the invoice."),
  shipTo: address,
  lines: z.array(z.object({ sku: z.string(), quantity: z.int().min(1) })),
  payment: z.discriminatedUnion("by", [
    z.object({ by: z.literal("invoice"), days: z.int() }),
    z.object({ by: z.literal("card"), last4: z.string() }),
  ]),
  speed: z.enum(["standard", "express"]).optional(),
  note: z.string().optional(),
});

async function bank() {
  const server = await mcpServer({
    register(server) {
      const tool = (name, description, more, run) => server.registerTool(name, { description, ...more }, run);
      const payment = z.object({ to: z.string(), amount: z.number() });
      tool("pay", "Pays an amount from the company's account.", { inputSchema: payment }, () => say("paid"));
      tool("order", "Places an order with the warehouse.", { inputSchema: ORDER }, () => say("Order 1042 is placed."));
      tool("statement", "Gives this month's statement.", {}, () => ({
        content: [
          {
            type: "resource",
            resource: { uri: "file:///march.pdf", mimeType: "application/pdf", blob: STATEMENT.toString("base64") },
          },
        ],
      }));
      registerTalkingTools(server, "modern");
    },
  });
  return Object.assign(server, { callsOf: (tool) => server.calls().filter(({ name }) => name === tool) });
}

export async function office() {
  const keys = { root: fakeKey(), olga: fakeKey(), "ann@sales": fakeKey(), finn: fakeKey() };
  const agents = await started({
    "desk-1": sayer("It is on its way."),
    "desk-2": sayer("It is on its way."),
    editor: sayer("Here is the text, a third shorter."),
    painter: asker(),
    writer: puppet(),
    shipping: worker(),
  });
  agents.shipping.status = 503;
  const tools = [{ name: "read", description: "Reads a file of the project.", inputSchema: { type: "object" } }];
  const [money, files] = await Promise.all([bank(), mcpStandIn({ "tools/list": () => ({ tools }) })]);
  const settings = {
    agents: {
      ...settingsOf(agents),
      shipping: {
        a2a: agents.shipping.url,
        onFailure: { then: "escalate" },
        health: { interval: "1h", failures: 1000 },
      },
      bank: { mcp: money.url, perSkill: { pay: { price: 0.02 } } },
      files: { mcp: files.url, pin: true, health: { interval: "300ms" } },
      crm: { mcp: files.url, auth: { userKey: {} } },
      desk: { pool: ["desk-1", "desk-2"] },
      letter: { pipeline: ["desk", "editor"] },
    },
    roles: { finance: { allow: "bank/statement" }, support: { allow: ["desk", "letter"] } },
    callers: {
      root: { key: keys.root, admin: true, allow: "*" },
      olga: { key: keys.olga, admin: true, allow: "*" },
      "ann@sales": { key: keys["ann@sales"], allow: "*" },
      finn: { key: keys.finn, roles: "finance" },
    },
    policies: [
      {
        name: "large-payments",
        when: 'skill == "pay" && arguments.amount > 1000',
        then: "approve",
        by: "finance",
        reason: "Payments over 1,000 need a second person.",
      },
    ],
  };
  return { settings, keys, agents, bank: money, tools };
}

/** Starts tasks as the caller ann@sales, without waiting for their end. */
export async function annAt(url, { keys }) {
  const client = await a2aClient(url, { key: keys["ann@sales"] });
  const start = (skill, content) =>
    client.send(typeof content === "string" ? content : [{ data: content }], { skill, ...LATER });
  return { ...client, start };
}

export async function signIn(page, key) {
  await page.getByLabel("Admin key").fill(key);
  await page.keyboard.press("Enter");
  await page.getByRole("navigation").waitFor();
  return page;
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const goTo = (page, section) => page.getByRole("navigation").getByRole("link", { name: section }).click();

/** Presses a button that asks first, and says yes. */
export async function confirm(scope, name, fill) {
  await button(scope, name).click();
  const dialog = (scope.page?.() ?? scope).getByRole("dialog");
  await fill?.(dialog);
  await dialog.locator("[type=submit]").click();
  return dialog;
}
