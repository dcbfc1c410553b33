import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { scratchFolder } from "../support/cleanup.js";
import { waybill } from "../support/command.js";
import { gateway } from "../support/gateway.js";

test("waybill route shows the decision beside a serving gateway, and sends nothing", async () => {
  const travel = await a2aAgent({ card: { description: "Books flights.", skills: [] } });
  const echo = await a2aAgent();
  const settings = {
    agents: { travel: { a2a: travel.url }, echo: { a2a: echo.url } },
    callers: { app: { key: crypto.randomUUID(), allow: ["echo"] } },
  };
  const { directory: cwd } = await gateway(settings);
  writeFileSync(join(cwd, "waybill.json"), JSON.stringify(settings));
  expect(await waybill(["route", "a flight"], { cwd }).exit).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^To travel\/ask, by the best match.*\n +0\.\d+ +travel\/ask/),
  });
  const { code, stdout } = await waybill(["route", "a flight", "--caller", "app", "--json"], { cwd }).exit;
  expect([code, JSON.parse(stdout).error.code, travel.messages]).toEqual([1, "NO_ROUTE", []]);
});

test.each([
  ["{ pattern: '(', to: a }", "missing closing"],
  ["{ when: 'txet == \"\"', to: a }", "txet"],
  ["{ keywords: [x], to: b }", "no agent is named b"],
  ["{ to: a }", "needs keywords, pattern or when"],
])("the rule %s is refused with its line", async (rule, problem) => {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, "waybill.yaml"), `agents:\n  a: { command: unused }\nroutes:\n  - ${rule}\n`);
  const { stderr } = await waybill(["route", "x"], { cwd }).exit;
  expect(stderr).toContain("waybill.yaml:4");
  expect(stderr).toContain(problem);
});
