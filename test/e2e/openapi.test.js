import { Validator } from "@cfworker/json-schema";
import { expect, test, vi } from "vitest";
import { a2aClient, bearer } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { fakeKey } from "../support/secrets.js";
import { worker } from "../support/worker.js";

const PATIENT = { timeout: 15_000 };

const [sound, broken] = [await worker(), Object.assign(await worker(), { status: 503 })];
const key = fakeKey();
const { url } = await gateway({
  agents: {
    sound: { a2a: sound.url, pin: true },
    broken: { a2a: broken.url, onFailure: { then: "escalate" } },
    crew: { pool: [] },
    jobs: { inbox: { workers: "ops", skills: "sum" } },
  },
  callers: { ops: { key, admin: true, allow: "*" } },
  egress: { allow: "127.0.0.1" },
});
const client = await a2aClient(url, { key });
const text = await (await fetch(`${url}/openapi.json`)).text();
const api = JSON.parse(text);

/** The document leaves room for new fields. Here, one that it doesn't name is a fault. */
const closed = JSON.parse(text, (_, value) => (value?.properties ? { additionalProperties: false, ...value } : value));

function expectToFit(content, type, value) {
  const schema = structuredClone(content[type].schema ?? {});
  const validator = new Validator({ ...schema, $id: "urn:test", components: structuredClone(closed.components) });
  expect(validator.validate(value).errors).toEqual([]);
}

/** Calls an operation, and holds the request and the reply against the document. */
async function call(address, { body, status = 200, ...steps } = {}) {
  const [method, path] = address.split(" ");
  const operation = closed.paths[path][method.toLowerCase()];
  if (body) expectToFit(operation.requestBody.content, "application/json", body);
  const response = await fetch(url + path.replace(/\{(\w+)\}/g, (_, name) => steps[name]), {
    method,
    headers: { ...bearer(key), "content-type": "application/json" },
    body: body && JSON.stringify(body),
  });
  expect(response.status, address).toBe(status);
  const { content } = status < 400 ? operation.responses[status] : closed.components.responses.Problem;
  if (!content) return undefined;
  const reply = await response.json();
  expectToFit(content, response.headers.get("content-type"), reply);
  return reply;
}

test("both descriptions are served without a key", async () => {
  expect(api.openapi).toBe("3.1.0");
  expect(await (await fetch(`${url}/waybill.schema.json`)).json()).toHaveProperty("properties.agents");
});

test("each of our own paths takes the methods that the document names", async () => {
  const own = Object.entries(api.paths).filter(([, item]) => !Object.values(item)[0].externalDocs);
  for (const [path, item] of own) {
    const response = await fetch(url + path.replace(/\{\w+\}/g, "jobs"), { method: "PATCH", headers: bearer(key) });
    await response.text();
    const allowed = response.headers.get("allow")?.toLowerCase().split(", ");
    expect(allowed?.filter((method) => method !== "head").sort(), path).toEqual(Object.keys(item).sort());
  }
});

test("agents and probes", async () => {
  await call("PUT /admin/agents/{agent}", { agent: "new", body: { a2a: sound.url, ttl: "1h" }, status: 201 });
  await call("PUT /admin/agents/{agent}/members/{member}", { agent: "crew", member: "new" });
  await call("GET /admin/agents/{agent}/card", { agent: "new" });
  for (const path of ["/agents", "/admin/agents", "/healthz", "/readyz", "/.well-known/jwks.json"]) {
    await call(`GET ${path}`);
  }
  for (const path of ["drift", "overview", "waiting", "skills", "roles", "audit/search"])
    await call(`GET /admin/${path}`);
  await call("DELETE /admin/agents/{agent}", { agent: "new", status: 204 });
  await call("GET /admin/agents/{agent}", { agent: "nobody", status: 404 });
});

test("tasks, trails and escalations", async () => {
  const { id: task } = await client.send("hello", { skill: "sound__echo" });
  expect((await call("GET /trails/{task}", { task })).handoffs).toHaveLength(1);
  await call("GET /admin/tasks/{task}", { task });
  await call("GET /admin/tasks");
  const { id } = await client.send("help", { skill: "broken__echo", configuration: { returnImmediately: true } });
  await expect.poll(async () => (await call("GET /admin/escalations")).total, PATIENT).toBe(1);
  await call("POST /admin/escalations/{task}", { task: id, body: { action: "fail" } });
});

test("the board and an inbox", async () => {
  await call("PUT /board/{key}", { key: "plans/a", body: { step: 1 }, status: 201 });
  expect((await call("GET /board")).entries).toHaveLength(1);
  await call("DELETE /board/{key}", { key: "plans/a", status: 204 });

  await client.send("1 2", { skill: "jobs__sum", configuration: { returnImmediately: true } });
  const claim = () => call("POST /inbox/{agent}/claim", { agent: "jobs", body: { skills: ["sum"] } });
  const { lease } = await vi.waitFor(claim, PATIENT);
  await call("POST /inbox/{agent}/leases/{lease}", { agent: "jobs", lease, body: { state: "TASK_STATE_WORKING" } });
  await call("POST /inbox/{agent}/leases/{lease}", { agent: "jobs", lease, body: { state: "TASK_STATE_COMPLETED" } });
});
