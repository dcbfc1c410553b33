import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { signReceipt, verifyReceipt } from "../../protocol/handle/index.ts";
import { fromJson, toJson } from "../../protocol/json-text/number.ts";
import { ROOT, read, snippetsWith } from "../docs/pages.js";
import { scratchFolder } from "../support/cleanup.js";
import { a2aClient, bearer, mcpClient, message, rpc, textOf } from "../support/clients.js";
import { closedPort } from "../support/http.js";
import { inboxCaller, plainWorker } from "../support/inbox.js";
import { nodeGateway } from "../support/node-gateway.js";
import { fakeKey } from "../support/secrets.js";
import { callerSpan } from "../support/telemetry.js";
import { eventually } from "../support/tool-tasks.js";
import { installKit, KIT } from "./python-kit/install.js";
import { oddReplies } from "./python-kit/odd-replies.js";

const PAGE = "docs/python.md";
const SCRIPTS = fileURLToPath(new URL("python-kit", import.meta.url));
const SLOW = { timeout: 180_000 };
const KEYS = Object.fromEntries(["APP_KEY", "PLANNER_KEY", "CLERK_KEY"].map((name) => [name, crypto.randomUUID()]));

const kit = await installKit();
const freeUrl = async () => `http://127.0.0.1:${(await closedPort()).port}`;
const wordsOf = (task) => task.status.message?.parts[0].text;
const endOf = (task) => [task.status.state.replace("TASK_STATE_", ""), wordsOf(task)];

function keyPair(...kind) {
  const { privateKey, publicKey } = generateKeyPairSync(...kind);
  return { key: privateKey.export({ format: "jwk" }), jwks: { keys: [publicKey.export({ format: "jwk" })] } };
}

/** A folder with the page's programs. `printed` may move their fixed ports to free ones. */
function programsOfPage(printed = (code) => code) {
  const cwd = scratchFolder();
  for (const { code } of snippetsWith(PAGE, ".py\n"))
    writeFileSync(join(cwd, code.match(/^# (\S+)/)[1]), printed(code));
  return cwd;
}

function serve(module, url, options) {
  const flags = ["--host", "127.0.0.1", "--port", new URL(url).port, "--timeout-graceful-shutdown", "1"];
  const server = kit.full(["-u", "-m", "uvicorn", `${module}:app`, ...flags], options);
  const answering = vi.waitFor(() => fetch(`${url}/ready`), SLOW);
  return Promise.all([server.printed("/ready"), answering]);
}

describe("the source", () => {
  // These two are slow, so they run while the servers below start.
  const mypy = ["-m", "mypy", "--strict", "--cache-dir", "/dev/null", `${KIT}/src/waybill`, programsOfPage()];
  const [typed, tested] = [
    kit.full(mypy),
    kit.full(["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", KIT]),
  ];

  test("the wheel is typed, and needs no SDK", async () => {
    expect(kit.files).toContain("py.typed");
    const probe = "import importlib.util as u, waybill; print(u.find_spec('a2a'), u.find_spec('fastmcp'))";
    expect(await kit.bare(["-c", probe]).output()).toBe("None None");
  });

  test("every Python file of the repository passes ruff, as do the page's programs", async () => {
    const listed = execFileSync("git", ["ls-files", "-co", "--exclude-standard", "*.py"], { cwd: ROOT });
    const files = [...String(listed).trim().split("\n"), programsOfPage(), "--config", "ruff.toml"];
    expect(await kit.ruff(["check", ...files], { cwd: ROOT }).output()).toBe("All checks passed!");
    expect(await kit.ruff(["format", "--check", ...files], { cwd: ROOT }).output()).toContain("already formatted");
  });

  test("the kit and the page's programs pass mypy --strict", SLOW, async () => {
    expect(await typed.output()).toContain("Success");
  });

  test("the installed kit passes its own tests", SLOW, async () => {
    expect(await tested.output()).toMatch(/\d+ passed/);
  });
});

test("each kit verifies what the other signs, however odd the JSON", SLOW, async () => {
  const handle = JSON.parse(read("docs/vectors/receipts.json")).handle.join(".");
  const pairs = [keyPair("ed25519"), keyPair("ec", { namedCurve: "P-256" })];
  const cases = [];
  for (const [at, text] of oddReplies(300).entries()) {
    const { key, jwks } = pairs[at % 2];
    cases.push({ handle, key, jwks, text, receipt: await signReceipt({ handle, key, ...fromJson(text) }) });
  }
  const cwd = scratchFolder();
  writeFileSync(join(cwd, "cases.json"), JSON.stringify(cases));
  const signed = JSON.parse(await kit.bare([`${SCRIPTS}/countersign.py`], { cwd }).output());
  expect(signed.flatMap(({ error }) => error ?? []).slice(0, 3)).toEqual([]);
  for (const [at, { jwks }] of cases.entries()) {
    const { receipt, sent } = signed[at];
    await expect(verifyReceipt(receipt, { handle, jwks, ...fromJson(sent) }), sent).resolves.toMatchObject({ v: 1 });
  }
});

describe("the page's programs", async () => {
  const [url, planner, prices] = [await freeUrl(), await freeUrl(), await freeUrl()];
  const onFreePorts = (code) =>
    code.replaceAll("http://127.0.0.1:9001", planner).replaceAll("http://127.0.0.1:9002", prices);
  const cwd = programsOfPage(onFreePorts);
  const env = { ...KEYS, WAYBILL_URL: url, SIGNING_KEY: await kit.bare(["new_key.py"], { cwd }).output() };
  const jwks = readFileSync(join(cwd, "jwks.json"), "utf8");
  const [{ code }] = snippetsWith(PAGE, "callers:");
  const settings = parse(onFreePorts(code).replace(/\$\{(\w+)\}/g, (_, name) => KEYS[name]));
  settings.agents.other = { inbox: { workers: ["clerk"] }, audience: "https://agent.example.com" };
  settings.callers.app.allow.push("other");
  await Promise.all([serve("planner", planner, { cwd, env }), serve("prices", prices, { cwd, env })]);
  await nodeGateway({ ...settings, listen: new URL(url).host });
  kit.bare(["worker.py"], { cwd, env });
  const clientOf = (agent) => a2aClient(`${url}/agents/${agent}`, { key: KEYS.APP_KEY });

  test("the worker asks, and takes the answer", async () => {
    const orders = await clientOf("orders");
    const asked = await orders.send("chairs");
    expect(endOf(asked)).toEqual(["INPUT_REQUIRED", "How many chairs?"]);
    expect(textOf(await orders.send("40", { taskId: asked.id }))).toBe("Ordered 40 for app.");
  });

  test("the server signs the receipt that the gateway requires", async () => {
    const task = await (await clientOf("prices")).send("Chairs", { skill: "quote" });
    expect(textOf(task)).toBe("Chairs cost 19.90 EUR for app.");
    const trail = await (await fetch(`${url}/trails/${task.id}`, { headers: bearer(KEYS.APP_KEY) })).json();
    expect(trail.handoffs).toMatchObject([{ receipt: expect.any(String) }]);
  });

  test("the agent delegates to the server", async () => {
    expect(toJson(await (await clientOf("planner")).send("Desks"))).toContain(
      "Buy them: Desks cost 19.90 EUR for app.",
    );
  });

  test("both refuse a caller that goes around the gateway", async () => {
    const { error } = await rpc(planner, "SendMessage", { message: message("Desks") }, { "a2a-version": "1.0" });
    expect(error).toMatchObject({ code: -32602, message: expect.stringContaining("HANDLE_MALFORMED") });
    const result = await (await mcpClient(`${prices}/mcp`)).callTool({ name: "quote", arguments: { item: "Desks" } });
    expect(result).toMatchObject({ isError: true, content: [{ text: expect.stringContaining("HANDLE_MALFORMED") }] });
  });

  test("a handle is verified, resolved and answered by hand", async () => {
    await inboxCaller(url, "other", KEYS.APP_KEY).start("é ".repeat(10_000));
    const metadata = { "waybill/handle": (await plainWorker(url, "other", KEYS.CLERK_KEY).claim()).handle };
    const main =
      "import asyncio, by_hand, json, sys; print(json.dumps(asyncio.run(by_hand.answer(json.loads(sys.argv[1])))))";
    const reply = JSON.parse(await kit.bare(["-c", main, toJson({ metadata })], { cwd, env }).output());
    expect(reply.parts).toEqual([{ text: "É ".repeat(10_000) }]);
    const options = { handle: metadata["waybill/handle"], jwks: JSON.parse(jwks), parts: reply.parts };
    expect(await verifyReceipt(reply.metadata["waybill/receipt"], options)).toMatchObject({ v: 1 });
  });
});

describe("guards that sign", async () => {
  const [url, own] = [await freeUrl(), await freeUrl()];
  const { key, jwks: receipts } = keyPair("ec", { namedCurve: "P-256" });
  await serve("signing", own, { cwd: SCRIPTS, env: { WAYBILL_URL: url, OWN_URL: own, SIGNING_KEY: toJson(key) } });
  const agents = {
    streamed: { a2a: `${own}/streamed`, receipts },
    polled: { a2a: `${own}/polled`, receipts },
    shop: { mcp: `${own}/mcp`, receipts, boundary: { allow: [{ skill: "length", arguments: ["/url"] }] } },
  };
  await nodeGateway({ agents, listen: new URL(url).host });
  const send = async (agent, content, fields) => {
    const body = toJson({
      jsonrpc: "2.0",
      id: 1,
      method: "SendMessage",
      params: { message: message(content, fields) },
    });
    const headers = { "a2a-version": "1.0", "content-type": "application/json" };
    return fromJson(await (await fetch(`${url}/agents/${agent}/a2a`, { method: "POST", headers, body })).text()).result
      .task;
  };
  const odd = fromJson('{"id":1234567890123456789,"n":[1.0,1e23,0.1234567890123456789,null],"😀":{},"":""}');

  describe.each(["streamed", "polled"])("an agent that is %s", (agent) => {
    test("asks, and signs the artifacts of both turns", async () => {
      const asked = await send(agent, "ask");
      expect(endOf(asked)).toEqual(["INPUT_REQUIRED", "Which?"]);
      expect(textOf(await send(agent, "this", { taskId: asked.id }))).toBe("You said: askYou said: this");
    });

    test("takes odd data, files, a spilled part and a brief", async () => {
      const file = { raw: "-_8", filename: "", mediaType: "application/pdf", metadata: { pages: 2 } };
      const parts = [{ data: odd }, file, { text: "é ".repeat(20_000) }];
      const metadata = { "waybill/context": { summary: "Odd.", params: odd } };
      expect(endOf(await send(agent, parts, { metadata }))).toEqual(["COMPLETED", "Done."]);
    });

    test("fails for its own reason when it raises", async () => {
      expect(endOf(await send(agent, "raise"))).toEqual(["FAILED", "Out of stock."]);
    });
  });

  test("a tool takes odd arguments, and sends files", async () => {
    const metadata = { "waybill/context": { summary: "Odd." } };
    const echoed = await send("shop", [{ data: { value: odd } }], { skill: "echo", metadata });
    expect(endOf(echoed)).toEqual(["COMPLETED", undefined]);
    expect(toJson(echoed.artifacts)).toContain('"id":1234567890123456789');
    expect(endOf(await send("shop", [{ data: {} }], { skill: "files" }))).toEqual(["COMPLETED", undefined]);
  });

  test("a tool gets the secret for which its handle has a marker", async () => {
    const secret = `https://a.example/?key=${fakeKey()}&b=1`;
    const task = await send("shop", [{ data: { url: secret } }], { skill: "length" });
    expect(textOf(task)).toBe(`${secret.length}, held`);
  });

  test("a tool's error is signed", async () => {
    expect(endOf(await send("shop", [{ data: {} }], { skill: "fail" }))).toEqual(["FAILED", "Out of stock."]);
  });

  test.each([
    ["40", "accept {'count': 40}"],
    ["+040", "accept {'count': 40}"],
    [[{ data: { count: 40 } }], "accept {'count': 40}"],
    [[{ data: { action: "accept", content: { count: 40 } } }], "accept {'count': 40}"],
    [[{ data: { action: "decline" } }], "decline None"],
  ])("a tool's question takes the answer %j", async (answer, seen) => {
    const asked = await send("shop", "chairs", {
      skill: "order",
      metadata: { "waybill/context": { summary: "Odd." } },
    });
    expect(endOf(asked)).toEqual(["INPUT_REQUIRED", expect.stringContaining("How many?")]);
    expect(toJson(await send("shop", answer, { taskId: asked.id }))).toContain(`chairs: ${seen}`);
  });

  test.each(["modern", "legacy"])("a %s MCP client answers a tool's question", async (era) => {
    const client = await mcpClient(`${url}/mcp`, { era, capabilities: { elicitation: { form: {} } } });
    client.fallbackRequestHandler = async () => ({ action: "accept", content: { count: 4 } });
    if (era === "modern") client.setRequestHandler("elicitation/create", client.fallbackRequestHandler);
    const { content } = await client.callTool({ name: "shop__order", arguments: { item: "desks" } });
    expect(content).toMatchObject([{ text: "desks: accept {'count': 4}" }]);
  });
});

describe("a worker", async () => {
  const { key, jwks: receipts } = keyPair("ed25519");
  const gateway = await nodeGateway({
    agents: {
      orders: { inbox: { workers: ["clerk"], lease: "2s" }, receipts, caller: "clerk", handsOffTo: ["orders"] },
      secret: { inbox: {} },
    },
    callers: { app: { key: KEYS.APP_KEY, allow: ["orders"] }, clerk: { key: KEYS.CLERK_KEY } },
  });
  const env = { ...KEYS, WAYBILL_URL: gateway.url, SIGNING_KEY: toJson(key) };
  const worker = kit.bare([`${SCRIPTS}/worker.py`], { env });
  const caller = inboxCaller(gateway.url, "orders", KEYS.APP_KEY);
  const done = async (content, state = "completed") => caller.reaches(await caller.start(content), state);
  async function sleeping(text) {
    const task = await caller.start(text);
    await eventually(async () => expect(wordsOf(await caller.get(task))).toBe("Sleeping."));
    return task;
  }

  test("signs data, a spilled text and a file", async () => {
    expect((await done([{ data: { a: [1.5, null] } }])).artifacts[0].parts).toEqual([{ data: { a: [1.5, null] } }]);
    expect(textOf(await done("é ".repeat(20_000)))).toBe("é ".repeat(20_000));
    expect((await done("file")).artifacts[0].parts).toMatchObject([{ raw: "+/8=", filename: "a.bin" }]);
  });

  test("gets the caller's trace", async () => {
    const { traceparent } = callerSpan();
    const task = await caller.start("trace", { metadata: { traceparent } });
    expect(textOf(await caller.reaches(task, "completed"))).toBe(traceparent);
  });

  test("fails a job that raises, or that returns no JSON", async () => {
    expect(wordsOf(await done("raise", "failed"))).toContain("Out of stock.");
    expect(wordsOf(await done("set", "failed"))).toContain("JSON has no set");
  });

  test("delegates, answers the child's question, and is told of a refusal or a failure", async () => {
    expect(textOf(await done("delegate orders ask"))).toBe("You said this.");
    expect(textOf(await done("delegate secret ask"))).toBe("NOT_FOUND");
    expect(textOf(await done("delegate orders raise"))).toBe("AGENT_ERROR");
  });

  test("keeps a lease past its length, while a job beside it is canceled", async () => {
    const [kept, canceled] = [await sleeping("sleep 3"), await sleeping("sleep 600")];
    await Promise.all([worker.printed("cancelled"), caller.cancel(canceled)]);
    expect((await caller.reaches(kept, "completed")).artifacts[0].parts).toEqual([{ data: { delivery: 1 } }]);
  });

  test("ends with the gateway's reason if it may not claim", async () => {
    const refused = kit.bare([`${SCRIPTS}/worker.py`], { env: { ...env, CLERK_KEY: KEYS.APP_KEY } });
    await expect(refused.output()).rejects.toThrow("WaybillError: FORBIDDEN");
  });

  test("outlasts a restart of the gateway, and finishes its job when it is told to stop", async () => {
    await gateway.restart();
    await done("stop 0.3");
    expect(await worker.output()).toBe("cancelled");
  });
});
