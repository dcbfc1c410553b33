// install.test.js compiles this against the installed package, and never runs it.
// Each expected error shows that a type is not `any`.
import { type Agent, createGateway, type Middleware, Refusal } from "waybill-gateway";
import { verifyHandle, WaybillError } from "waybill-gateway/handle";
import { work } from "waybill-gateway/inbox";
import { nodePlatform } from "waybill-gateway/node";
import openapi from "waybill-gateway/openapi.json" with { type: "json" };
import schema from "waybill-gateway/schema.json" with { type: "json" };
import worker, { createWaybillObject, createWorker } from "waybill-gateway/workers";

const own: Agent = {
  describe: async () => ({ name: "Own", skills: [] }),
  async *send({ parts }, { signal }) {
    signal.throwIfAborted();
    yield { artifacts: [{ artifact: { artifactId: "echo", parts } }], status: { state: "TASK_STATE_COMPLETED" } };
  },
};

export const unruly: Agent = {
  ...own,
  // @ts-expect-error: there is no such state.
  async *send() {
    yield { status: { state: "done" } };
  },
};

const guard: Middleware = async ({ caller }, next) => {
  if (caller === "stranger") throw new Refusal("Not you.");
  const result = await next({ buffer: true });
  // @ts-expect-error: artifacts are a list.
  result.artifacts.parts;
  return result;
};

const platform = nodePlatform({ directory: "." });
const gateway = createGateway({
  platform,
  agents: {
    shout: ({ text }) => text.toUpperCase(),
    // @ts-expect-error: text is a string.
    round: ({ text }) => text.toFixed(),
    count: { description: "Counts the parts.", timeout: "5s", run: async ({ parts }) => ({ count: parts.length }) },
    // @ts-expect-error: a request has no such field.
    guess: { run: (request) => request.body },
    own: { adapter: own },
    search: { mcp: "https://search.example.com/mcp" },
  },
  middleware: [guard, ({ agent }, next) => (agent === "shout" ? "Hush." : next())],
});

export const names: string[] = (await gateway.ready).map(({ name }) => name);
export const health: Response = await gateway.app.request("/healthz");
await gateway.reload({ agents: { whisper: ({ text }) => text.toLowerCase() } });
await gateway.close();

// @ts-expect-error: the platform is missing.
createGateway({ agents: {} });
// @ts-expect-error: an adapter needs send.
createGateway({ platform, agents: { half: { adapter: { describe: own.describe } } } });
// @ts-expect-error: a setting is misspelled.
await gateway.reload({ agents: { search: { mpc: "https://search.example.com/mcp" } } });
// @ts-expect-error: a directory is a path.
nodePlatform({ directory: 1 });

const url = "https://gateway.example.com";
const jwks = `${url}/.well-known/jwks.json`;
try {
  const claims = await verifyHandle("a.b.c", { jwks, audience: "render" });
  claims.budget.hops satisfies number;
  // @ts-expect-error: a subject is a string.
  claims.sub satisfies number;
  // @ts-expect-error: the audience is missing.
  await verifyHandle("a.b.c", { jwks });
} catch (error) {
  if (error instanceof WaybillError && error.code === "HANDLE_EXPIRED") console.log(error.message);
  // @ts-expect-error: there is no such code.
  if (error instanceof WaybillError && error.code === "EXPIRED") throw error;
}

await work({ url, agent: "render", key: async () => "key" }, async ({ text, claims, delivery, progress }) => {
  await progress(`Delivery ${delivery.toFixed()} for ${claims.sub}`);
  // @ts-expect-error: progress is text.
  await progress(50);
  return text.trim();
});

interface Env {
  BANNED: string;
}
export const WaybillObject = createWaybillObject({
  middleware: (env: Env) => [guard, ({ caller }, next) => (caller === env.BANNED ? "No." : next())],
});
// @ts-expect-error: the bindings have no such variable.
createWaybillObject<Env>({ middleware: (env) => (env.OPEN ? [] : [guard]) });
export const Configured = createWorker({ config: "anonymous: true", middleware: [guard] }).WaybillObject;
// @ts-expect-error: the configuration is missing.
createWorker({ middleware: [guard] });
export const serve: (request: Request, env: never) => Promise<Response> = worker.fetch;

export const versions: string[] = [openapi.openapi, schema.$schema];
// @ts-expect-error: the document has no such field.
openapi.swagger;
