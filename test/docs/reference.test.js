import { expect, test } from "vitest";
import { WaybillError } from "../../protocol/errors.ts";
import { KEY } from "../../protocol/metadata.ts";
import { a2aClient, mcpClient, rpc } from "../support/clients.js";
import { standIn } from "../support/http.js";
import { nodeGateway } from "../support/node-gateway.js";
import { read } from "./pages.js";

test("the page of errors has every code once, with its status, a cause and a mend", () => {
  const codes = read("protocol/errors.ts").match(/(?<=^ {2})[A-Z_]+(?=: \d{3},)/gm);
  const rows = [...read("docs/errors.md").matchAll(/^\| `([A-Z_]+)` \| (\d+) \| [^|]+ \| [^|]+ \|$/gm)];
  expect(rows.map(([, code, status]) => `${code} ${status}`).sort()).toEqual(
    codes.map((code) => `${code} ${new WaybillError(code, "").status}`).sort(),
  );
});

test("each door has the code where the page of errors says", async () => {
  const skills = [{ id: "fail", name: "Fail", description: "Fails." }];
  const agent = await standIn(({ method, body }) =>
    method === "GET"
      ? { name: "Broken", url: agent.url, skills }
      : { jsonrpc: "2.0", id: body.id, error: { code: -32001, message: "Gone." } },
  );
  const { url } = await nodeGateway({ agents: { broken: { a2a: agent.url } } });
  const get = (path) => fetch(url + path).then(async (reply) => [reply.status, await reply.json()]);

  const code = "TASK_NOT_FOUND";
  expect(await get("/trails/none")).toMatchObject([404, { type: `urn:waybill:error:${code}`, code }]);
  expect(await get("/a2a/tasks/none")).toMatchObject([404, { error: { details: [{ reason: code }] } }]);
  expect((await rpc(`${url}/a2a`, "GetTask", { id: "none" })).error.data[0].reason).toBe(code);
  expect((await rpc(`${url}/mcp`, "tools/call", { name: "none" })).error.data.code).toBe("UNKNOWN_SKILL");

  const failure = JSON.parse(/```json\n(.*)/.exec(read("docs/errors.md"))[1]);
  const task = await (await a2aClient(url)).send("go");
  expect(task).toMatchObject({ status: { state: "TASK_STATE_FAILED" }, metadata: failure });
  const result = await (await mcpClient(`${url}/mcp`)).callTool({ name: "broken__fail", arguments: { message: "go" } });
  expect(result).toMatchObject({ isError: true, _meta: failure });
});

test("the page of protocols has every metadata key of ours", () => {
  const rows = read("docs/protocols.md").match(/(?<=^\| `)waybill\/\w+/gm);
  expect(rows.sort()).toEqual(Object.values(KEY).sort());
});
