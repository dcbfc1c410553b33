// Where workerd's HTTP differs from Node's, with nothing between the client and the runtime.
import { expect, test, vi } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { bearer, mcpClient } from "../support/clients.js";
import { postJson } from "../support/http.js";
import { fakeKey } from "../support/secrets.js";
import { startWorker } from "../support/worker-runtime.js";

const key = fakeKey();
const callers = { me: { key, allow: ["*"] } };

test.each([
  [401, undefined, callers],
  [413, key, callers],
  [500, key, undefined],
])("a %i reaches a client that is still sending", async (status, as, callers) => {
  const agents = { a: { a2a: (await a2aAgent()).url } };
  const { url } = await startWorker({ config: { agents, callers, limits: { requestBytes: "64KiB" } } });
  const body = JSON.stringify({ text: "x".repeat(4_000_000) });
  for (let round = 0; round < 8; round++) {
    const response = await postJson(`${url}/mcp`, body, bearer(as));
    await response.text();
    expect(response.status).toBe(status);
  }
});

test("keep-alives find out that a modern client has gone, and its call is canceled", async () => {
  const agent = await a2aAgent({
    async execute(turn) {
      turn.status("WORKING", "busy");
      await new Promise((resolve) => turn.signal.addEventListener("abort", resolve));
    },
  });
  const config = { agents: { a: { a2a: agent.url } }, callers, limits: { keepAlive: "100ms" } };
  const client = await mcpClient(`${(await startWorker({ config })).url}/mcp`, { key });
  const abort = new AbortController();
  const options = { signal: abort.signal, onprogress: () => abort.abort() };
  await expect(client.callTool({ name: "a__echo", arguments: { message: "go" } }, options)).rejects.toThrow();
  await vi.waitFor(() => expect(agent.canceled).toHaveLength(1), 10_000);
});
