import { expect, test } from "vitest";
import { bearer, rpc } from "../../support/clients.js";
import { gateway } from "../../support/gateway.js";
import { listen, mcpStandIn } from "../../support/http.js";
import { issuer } from "../../support/issuer.js";
import { fakeKey, withRefs } from "../../support/secrets.js";

test("an exchanged token is stripped for as long as its call lasts, and from no other call", async () => {
  const [server, first] = [await issuer(), fakeKey()];
  let issued = 0;
  const exchange = await listen((_, response) => {
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ access_token: issued++ === 0 ? first : fakeKey(), token_type: "Bearer" }));
  });
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  const tools = await mcpStandIn({
    "tools/list": () => ({ tools: [{ name: "t", inputSchema: { type: "object" } }] }),
    async "tools/call"({ arguments: { waits } }) {
      if (waits) await finished;
      return { content: [{ type: "text", text: first }] };
    },
  });
  const auth = { grant: "exchange", clientId: "gateway", tokenUrl: exchange.url, discovery: "anonymous" };
  const { url } = await gateway({ agents: { a: { mcp: tools.url, auth } }, oauth: { issuer: server.url, allow: "*" } });
  const call = async (args) => {
    const key = await server.mint({ aud: url, sub: "ada", jti: crypto.randomUUID() });
    const { result } = await rpc(`${url}/mcp`, "tools/call", { name: "a__t", arguments: args }, bearer(key));
    return withRefs(result.content[0].text);
  };
  const waiting = call({ waits: true });
  await expect.poll(() => tools.calls().length, { timeout: 15_000 }).toBe(1);
  for (let round = 0; round < 26; round++) {
    expect(await Promise.all(Array.from({ length: 40 }, () => call({})))).toEqual(Array(40).fill(first));
  }
  expect(issued).toBe(1041);
  finish();
  expect(await waiting).toBe("[stripped:known-secret:REF]");
}, 90_000);
