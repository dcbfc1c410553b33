/** No container engine is needed: the files go through their own tools, and real nodes run on their settings. */
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Validator } from "@cfworker/json-schema";
import { beforeAll, expect, test, vi } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { generateKeys } from "../../src/auth/keys/keyring.ts";
import { snippetsWith } from "../docs/pages.js";
import { start } from "../services/frameworks/programs.js";
import { largeDocuments } from "../services/openapi/large-documents.js";
import { newDatabase, startPostgres } from "../services/support/postgres.js";
import { a2aAgent } from "../support/a2a-agent.js";
import { later, scratchFolder } from "../support/cleanup.js";
import { a2aClient, bearer, textOf } from "../support/clients.js";
import { ROOT, waybill } from "../support/command.js";
import { closedPort } from "../support/http.js";
import { condaPackage } from "../support/on-demand.js";
import { fakeKey } from "../support/secrets.js";

const [CHART, COMPOSE] = [`${ROOT}deploy/helm`, `${ROOT}deploy/compose`];
const secrets = { ...(await generateKeys()), ADMIN_KEY: fakeKey(), DB_PASSWORD: fakeKey() };
let tools, caddy, postgres;

beforeAll(async () => {
  tools = await condaPackage("kubernetes-helm=4.2.0 docker-compose=5.5.1", "leave this test out");
  caddy = join(await condaPackage("caddy=2.11.2", "leave this test out"), "caddy");
  postgres = await startPostgres({ fsync: "off" });
  later(postgres.close);
});

function run(program, args, cwd = scratchFolder()) {
  return execFileSync(program, args, { cwd, env: { HOME: cwd }, encoding: "utf8", stdio: "pipe" });
}

function helm(command, ...args) {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, "values.yaml"), snippetsWith("docs/scaling.md", "# values.yaml")[0].code);
  return run(join(tools, "helm"), [command, CHART, "--values", "values.yaml", ...args], cwd);
}

async function startNode(config, env) {
  const [cwd, { url, port }] = [scratchFolder(), await closedPort()];
  writeFileSync(join(cwd, "waybill.yaml"), config);
  const node = waybill(["serve", "--listen", `127.0.0.1:${port}`], { cwd, env: { ...secrets, ...env } });
  await node.ready();
  return { ...node, url, port };
}

test("Docker Compose reads the compose file, and names a missing secret", () => {
  const cwd = join(scratchFolder(), "deploy", "compose");
  cpSync(COMPOSE, cwd, { recursive: true });
  const configWith = (variables) => {
    const lines = Object.entries(variables).map(([name, value]) => `${name}=${value}\n`);
    writeFileSync(join(cwd, ".env"), lines.join(""));
    return parse(run(join(tools, "docker-compose"), ["config"], cwd));
  };
  expect(configWith(secrets).services["node-3"].environment).toMatchObject({
    ...secrets,
    PGPASSWORD: secrets.DB_PASSWORD,
  });
  expect(() => configWith({ ...secrets, ADMIN_KEY: "" })).toThrow("Put ADMIN_KEY in .env");
});

test("nodes on its settings serve behind Caddy on its Caddyfile, also once one is killed", async () => {
  run(caddy, ["validate", "--config", `${COMPOSE}/Caddyfile`]);
  const balancer = await closedPort();
  const config = readFileSync(`${COMPOSE}/waybill.yaml`, "utf8")
    .replace(/postgres:\S+/, await newDatabase(postgres.url))
    .replace("{ pool: [] }", `{ a2a: "${(await a2aAgent()).url}" }`);
  const nodes = await Promise.all([1, 2, 3].map(() => startNode(config, { PUBLIC_URL: balancer.url })));
  const cwd = scratchFolder();
  const caddyfile = readFileSync(`${COMPOSE}/Caddyfile`, "utf8")
    .replace(/node-(\d):8787/g, (_, number) => `127.0.0.1:${nodes[number - 1].port}`)
    .replace(":8787 {", `:${balancer.port} {\nbind 127.0.0.1`)
    // In Compose, a health check names the node.
    .replace("health_uri", "health_headers {\nHost node-1:8787\n}\nhealth_uri");
  writeFileSync(join(cwd, "Caddyfile"), caddyfile);
  start(caddy, ["run"], { cwd });
  await vi.waitFor(() => fetch(`${balancer.url}/readyz`), 20_000);

  const client = await a2aClient(balancer.url, { key: secrets.ADMIN_KEY });
  expect(textOf(await client.send("before"))).toBe("before");
  await nodes[0].kill("SIGKILL");
  for (const text of "after the kill, and again".split(" ")) expect(textOf(await client.send(text))).toBe(text);
});

test("the chart passes helm lint, and its objects fit Kubernetes's schemas", async () => {
  expect(helm("lint", "--strict")).toContain("0 chart(s) failed");
  const { components } = JSON.parse(readFileSync((await largeDocuments()).kubernetes, "utf8"));
  for (const schema of Object.values(components.schemas)) {
    if (schema.properties) schema.additionalProperties = false;
    if (schema.format === "int-or-string") schema.type = ["integer", "string"];
  }
  const problemsOf = (object) => {
    const name = `io.k8s.api.${object.apiVersion.replace(/^v1$/, "core/v1").replace("/", ".")}.${object.kind}`;
    return new Validator({ $ref: `#/components/schemas/${name}`, components }, "4").validate(object).errors;
  };
  const objects = parseAllDocuments(helm("template")).map((document) => document.toJS());
  expect(objects.map(({ kind }) => kind).sort()).toEqual(["ConfigMap", "Deployment", "PodDisruptionBudget", "Service"]);
  expect(objects.flatMap(problemsOf)).toEqual([]);
  expect(problemsOf({ ...objects[0], misspelled: true })).not.toEqual([]);
});

test("the chart asks for what it lacks", () => {
  expect(() => helm("template", "--set", "publicUrl=")).toThrow("Set publicUrl.");
  expect(() => helm("template", "--set", "config.callers=null")).toThrow("Set config.callers or config.oauth");
});

test("a node on the chart's settings answers its probes at a pod's address, and no stranger", async () => {
  const planner = `config.agents.planner.a2a=${(await a2aAgent()).url}`;
  const { data } = parse(helm("template", "--set", planner, "--show-only", "templates/config.yaml"));
  const { url } = await startNode(data["waybill.yaml"], { DATABASE_URL: await newDatabase(postgres.url) });
  const status = (path, ...args) =>
    execFileSync("curl", ["-s", "-o", "/dev/null", "-w", "%{http_code}", "--noproxy", "*", ...args, url + path], {
      encoding: "utf8",
    });
  for (const probe of ["/healthz", "/readyz"]) expect(status(probe, "-H", "Host: 10.1.2.3:8787")).toBe("200");
  expect(status("/admin/agents", "-H", "Host: release-name-waybill.default.svc:8787")).toBe("401");
  expect((await fetch(`${url}/admin/agents`, { headers: bearer(secrets.ADMIN_KEY) })).status).toBe(200);
});
