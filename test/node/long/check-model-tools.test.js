import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../support/cleanup.js";
import { waybill } from "../../support/command.js";
import { mcpServer } from "../../support/mcp-server.js";
import { modelStandIn } from "../../support/model-server.js";

test("check warns of a server that drops the tools from its prompt, as llama.cpp may", async () => {
  const { url } = await modelStandIn(({ model, tools }) => ({
    text: "OK",
    usage: { input: tools && model === "able" ? 60 : 30, output: 1 },
  }));
  const agent = (name) => ({ model: { url, name }, tools: ["tools"] });
  const agents = { tools: { mcp: (await mcpServer()).url }, able: agent("able"), unable: agent("unable") };
  const cwd = scratchFolder();
  writeFileSync(join(cwd, "waybill.json"), JSON.stringify({ agents }));
  const { code, stdout } = await waybill(["check", "--json"], { cwd }).exit;
  expect(JSON.parse(stdout).findings.filter(({ subject }) => subject.endsWith(".model"))).toMatchObject([
    { subject: "agents.able.model", level: "ok" },
    { subject: "agents.unable.model", level: "warning", message: expect.stringContaining("show it no tools") },
  ]);
  expect(code).toBe(0);
});
