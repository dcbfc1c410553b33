// The command's prompts, on a real pseudo-terminal. Python opens that.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { scratchFolder } from "../support/cleanup.js";
import { gateway } from "../support/gateway.js";
import { talkingAgent } from "../support/talking-agent.js";
import { PATIENT } from "../support/team-agents.js";
import { CTRL_C, CTRL_D, onTerminal } from "./support/terminal.js";

const talker = await talkingAgent();
const { url } = await gateway({ agents: { talker: { a2a: talker.url } } });
const cwd = scratchFolder();

test("on a terminal, a form is asked field by field until each fits", async () => {
  const terminal = onTerminal(["call", "--url", url, "talker", "form"], { cwd });
  await terminal.answer("size (S|M):", "XL\n");
  await terminal.answer("size (S|M):", "M\n");
  await terminal.answer("count (integer; optional):", "\n");
  expect(await terminal.exit).toEqual({ code: 0, screen: expect.stringMatching(/\{\s+"size": "M"\s+\}/) });
});

test("Ctrl-C cancels the task, at work or at a question, and Ctrl-D leaves it waiting", async () => {
  const press = async (text, cue, key) => {
    const terminal = onTerminal(["call", "--url", url, "talker", text], { cwd });
    await terminal.answer(cue, key);
    const { code, screen } = await terminal.exit;
    return [code, /canceled|waits/.exec(screen)?.[0]];
  };
  const presses = [press("work", "reading", CTRL_C), press("ask", "> ", CTRL_C), press("ask", "> ", CTRL_D)];
  expect(await Promise.all(presses)).toEqual([
    [130, "canceled"],
    [130, "canceled"],
    [3, "waits"],
  ]);
  await vi.waitFor(() => expect(talker.canceled).toHaveLength(2), PATIENT);
});

test("init asks for each client's settings that it finds", async () => {
  const withSettings = (client, settings) => {
    const folder = scratchFolder();
    mkdirSync(join(folder, client));
    writeFileSync(join(folder, client, "mcp.json"), JSON.stringify(settings));
    return folder;
  };
  const HOME = withSettings(".cursor", { mcpServers: { declined: { command: "unused" } } });
  const project = withSettings(".vscode", { servers: { taken: { command: "unused" } } });
  const terminal = onTerminal(["init"], { cwd: project, env: { HOME } });
  await terminal.answer("[Y/n]", "\n");
  await terminal.answer("[Y/n]", "n\n");
  expect(await terminal.exit).toEqual({ code: 0, screen: expect.stringContaining("with 1 agent: taken.") });
});
