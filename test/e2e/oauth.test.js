import { verifyAgentCardSignature } from "@a2a-js/sdk";
import * as modern from "@modelcontextprotocol/client";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { exportJWK, generateKeyPair, importJWK, SignJWT, UnsecuredJWT } from "jose";
import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { later } from "../support/cleanup.js";
import { a2aClient, bearer, ERAS, mcpClient, textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { postJson, standIn } from "../support/http.js";
import { issuer, REDIRECT_URI } from "../support/issuer.js";
import { mcpServer } from "../support/mcp-server.js";
import { fakeKey } from "../support/secrets.js";

const METADATA = "/.well-known/oauth-protected-resource";
const key = fakeKey();
const server = await issuer({ scopes: ["add", "talk", "ops"] });
const agent = await a2aAgent({
  execute(turn) {
    if (turn.message.parts[0].text === "ask") return turn.status("INPUT_REQUIRED", "What?");
    turn.artifact(turn.message.parts);
    turn.status("COMPLETED");
  },
});
const agents = { agent: { a2a: agent.url }, tools: { mcp: (await mcpServer()).url } };
const { url, get } = await gateway({
  agents,
  default: "agent",
  callers: { ada: { key, allow: ["*"] } },
  oauth: {
    issuer: server.url,
    scopes: { add: { allow: "tools/add" }, talk: { allow: "agent" }, ops: { admin: true } },
    claims: { "realm.roles": { writer: { allow: "tools/echo" } } },
  },
});
const mint = (claims, header) => server.mint({ aud: url, scope: "add talk", ...claims }, header);
const knock = (token, base = url) => fetch(`${base}/agents`, { headers: bearer(token) });
const toolsOf = async (client) => (await client.listTools()).tools.map(({ name }) => name);

/** What an MCP client keeps of its login. `callback` is where the browser ended. */
function loginStore() {
  const kept = {};
  return {
    kept,
    redirectUrl: REDIRECT_URI,
    clientMetadata: { redirect_uris: [REDIRECT_URI], token_endpoint_auth_method: "none", application_type: "native" },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => Object.assign(kept, { client }),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => Object.assign(kept, { tokens }),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => Object.assign(kept, { verifier }),
    redirectToAuthorization: async (start) => Object.assign(kept, { callback: await server.authorize(start) }),
  };
}

test.each(ERAS)("the official %s MCP client finds its way in from a 401", async (era) => {
  const sdk = era === "modern" ? modern : { Client, StreamableHTTPClientTransport, UnauthorizedError };
  const authProvider = loginStore();
  const transport = () => new sdk.StreamableHTTPClientTransport(new URL(`${url}/agents/tools/mcp`), { authProvider });
  const newClient = () => new sdk.Client({ name: "test", version: "1" });
  const first = transport();
  await expect(newClient().connect(first)).rejects.toThrow(sdk.UnauthorizedError);
  const { searchParams } = authProvider.kept.callback;
  await first.finishAuth(era === "modern" ? searchParams : searchParams.get("code"));

  const client = newClient();
  await client.connect(transport());
  later(() => client.close());
  expect(await toolsOf(client)).toEqual(["add"]);
  expect((await client.callTool({ name: "add", arguments: { a: 1, b: 2 } })).structuredContent).toEqual({ sum: 3 });
});

test.each([
  ["/mcp", "/mcp"],
  ["/a2a/message:send", "/a2a"],
  ["/agents/tools/a2a", "/agents/tools/a2a"],
])("a 401 at %s points to the metadata of its door, which a bad token may read", async (path, door) => {
  const { status, headers } = await postJson(url + path, {});
  expect(status).toBe(401);
  expect(headers.get("www-authenticate")).toBe(`Bearer scope="add talk", resource_metadata="${url}${METADATA}${door}"`);
  expect(await get(METADATA + door, fakeKey())).toMatchObject({
    resource: url + door,
    authorization_servers: [server.url],
  });
});

test("the gateway as a whole has metadata, and other paths have none", async () => {
  expect(await get(METADATA)).toMatchObject({ resource: url, scopes_supported: ["add", "talk"] });
  expect(await get(`${METADATA}/other`)).toMatchObject({ code: "NOT_FOUND" });
});

const own = { iss: server.url, aud: url, sub: "ada", scope: "add", exp: Date.now() / 1000 + 600 };
test.each([
  ["has expired", () => mint({ exp: 1 }), /expired/],
  ["never expires", () => mint({ exp: undefined }), /exp claim/],
  ["is another issuer's", () => mint({ iss: `${server.url}/other` }), /iss claim/],
  ["is for another audience", () => mint({ aud: `${url}0` }), /audience/],
  ["is for a path that is no door", () => mint({ aud: `${url}/mcp-2` }), /audience/],
  ["is nobody's", () => mint({ sub: undefined }), /subject/],
  ["is an ID token", () => mint({ scope: undefined, nonce: "n" }, { typ: "JWT" }), /not an access token/],
  ["is typed as a handle", () => mint({}, { typ: "waybill+jwt" }), /not an access token/],
  ["is unsigned", () => new UnsecuredJWT(own).encode(), /algorithm/],
  ["has an HMAC", () => new SignJWT(own).setProtectedHeader({ alg: "HS256" }).sign(new Uint8Array(32)), /algorithm/],
  ["has another's signature", async () => (await mint()).replace(/[^.]+$/, (await mint()).split(".")[2]), /signed/],
  ["is no JWT", fakeKey, /known key/],
])("a token that %s gets 401", async (_, make, why) => {
  const response = await knock(await make());
  expect(response.status).toBe(401);
  expect(response.headers.get("www-authenticate")).toContain('error="invalid_token"');
  expect((await response.json()).detail).toMatch(why);
});

test("a token that grants nothing gets 403, with the scopes that would", async () => {
  const { status, headers } = await postJson(`${url}/mcp`, {}, bearer(await mint({ scope: "add-2 constructor" })));
  expect(status).toBe(403);
  expect(headers.get("www-authenticate")).toContain('error="insufficient_scope", scope="add talk"');
});

test("scopes and claims add up to grants, and to admin", async () => {
  const token = await mint({ scope: undefined, scp: ["add"], realm: { roles: ["writer"] } }, { typ: "JWT" });
  expect((await toolsOf(await mcpClient(`${url}/mcp`, { key: token }))).sort()).toEqual(["tools__add", "tools__echo"]);
  const { id } = await (await a2aClient(url, { key })).send("hello");
  expect(await get(`/trails/${id}`, token)).toMatchObject({ status: 404 });
  expect((await get(`/trails/${id}`, await mint({ scope: "ops" }))).handoffs).toHaveLength(1);
});

test("a subject owns its tasks under any token, apart from the configured caller of its name", async () => {
  const { access_token: token } = await server.token({ resource: `${url}/a2a`, scope: "talk" });
  const task = await (await a2aClient(url, { key: token })).send(`hello ${token}`);
  expect(textOf(task)).toContain("hello");
  expect(JSON.stringify(agent.requests.map(({ headers }) => headers)) + JSON.stringify(agent.messages)).not.toContain(
    token,
  );
  expect(await (await a2aClient(url, { key: await mint({ sub: "machine" }) })).get(task.id)).toMatchObject({
    id: task.id,
  });

  const { id } = await (await a2aClient(url, { key })).send("hello");
  await expect((await a2aClient(url, { key: await mint({ sub: "ada" }) })).get(id)).rejects.toThrow(/no such task/);
  expect((await knock((await get(`/trails/${id}`, key)).handoffs[0].handle)).status).toBe(401);
});

test("an answer to a task whose grant is gone is refused", async () => {
  const granted = await a2aClient(url, { key: await mint() });
  const { id: taskId } = await granted.send("ask");
  const narrowed = await a2aClient(url, { key: await mint({ scope: "add" }) });
  await expect(narrowed.send("this", { taskId })).rejects.toThrow(/grant/);
  expect(textOf(await granted.send("that", { taskId }))).toBe("that");
});

test.each(["1.0", "0.3"])("a card in %s declares both schemes, and verifies", async (version) => {
  const card = await (
    await fetch(`${url}/.well-known/agent-card.json`, { headers: { "a2a-version": version } })
  ).json();
  const fields = { openIdConnectUrl: `${server.url}/.well-known/openid-configuration` };
  expect(card).toMatchObject(
    version === "1.0"
      ? {
          securitySchemes: { oauth: { openIdConnectSecurityScheme: fields } },
          securityRequirements: [{ schemes: { bearer: {} } }, { schemes: { oauth: { list: ["add", "talk"] } } }],
        }
      : {
          securitySchemes: { oauth: { type: "openIdConnect", ...fields } },
          security: [{ bearer: [] }, { oauth: ["add", "talk"] }],
        },
  );
  const { keys } = await get("/.well-known/jwks.json");
  await expect(verifyAgentCardSignature(() => importJWK(keys[0]))(card)).resolves.toBeUndefined();
});

async function signingKey(kid) {
  const { privateKey, publicKey } = await generateKeyPair("ES256");
  const header = { alg: "ES256", typ: "at+jwt", kid };
  const token = await new SignJWT({ ...own, aud: "waybill" }).setProtectedHeader(header).sign(privateKey);
  return { jwk: { ...(await exportJWK(publicKey)), kid }, token };
}
const withJwks = (jwks) => gateway({ agents, oauth: { issuer: server.url, jwks, audience: "waybill", allow: "*" } });
const statuses = (token, base) => Promise.all(Array.from({ length: 5 }, async () => (await knock(token, base)).status));

test("a new key is fetched once for all who wait, and unknown keys can't make us fetch on and on", async () => {
  const [old, next, unknown] = await Promise.all(["old", "next", "unknown"].map(signingKey));
  const keys = [old.jwk];
  const keyServerStandIn = await standIn(() => ({ keys }));
  const { url: base } = await withJwks(keyServerStandIn.url);
  expect(await statuses(old.token, base)).toEqual(Array(5).fill(200));
  keys.push(next.jwk);
  expect(await statuses(next.token, base)).toEqual(Array(5).fill(200));
  expect(keyServerStandIn.requests).toHaveLength(2);
  for (let i = 0; i < 5; i++) expect((await knock(unknown.token, base)).status).toBe(401);
  expect(keyServerStandIn.requests.length).toBeLessThan(4);
});

test("while the issuer is down, known keys serve and others get 503", async () => {
  const [old, next] = await Promise.all(["old", "next"].map(signingKey));
  const keyServerStandIn = await standIn(() => ({ keys: [old.jwk] }));
  const { url: base } = await withJwks(keyServerStandIn.url);
  const { url: cold } = await withJwks(keyServerStandIn.url);
  expect((await knock(old.token, base)).status).toBe(200);
  keyServerStandIn.close();
  for (const response of [await knock(next.token, base), await postJson(`${cold}/mcp`, {}, bearer(old.token))]) {
    expect([response.status, response.headers.get("retry-after")]).toEqual([503, "5"]);
  }
  expect((await knock(old.token, base)).status).toBe(200);
});

test("keys may be written into the configuration, and a configured audience replaces our URLs", async () => {
  const { jwk, token } = await signingKey("written");
  expect((await knock(token, (await withJwks({ keys: [jwk] })).url)).status).toBe(200);
  const { url: base } = await withJwks(`${server.url}/jwks`);
  expect((await knock(await mint({ aud: base }), base)).status).toBe(401);
});

test.each([
  [{ allow: "*", algorithms: ["HS256"] }, /algorithms/],
  [{ scopes: { add: { allow: "tool/add" } } }, /no agent is named tool/],
  [{}, /add allow, scopes or claims/],
])("oauth with %j is refused", async (oauth, why) => {
  await expect(gateway({ agents, oauth: { issuer: server.url, ...oauth } })).rejects.toThrow(why);
});
