/** Prism as the judge of requests, and arguments that are drawn from a tool's own schema. */
import { createRequire } from "node:module";
import { join } from "node:path";
import { pointerSteps, valueAt } from "../../../protocol/json.ts";
import { later } from "../../support/cleanup.js";
import { npmPackages } from "../../support/on-demand.js";
import { fakeKey } from "../../support/secrets.js";

const PACKAGES = { "@stoplight/prism-cli": "5.14.2", "@readme/oas-examples": "8.2.2" };
const METHODS = ["get", "put", "post", "delete", "patch", "head", "options"];
const DRAWS = 8;

export const modules = await npmPackages(PACKAGES);
const load = createRequire(join(modules, "@stoplight/prism-cli/"));
const { createServer } = load("@stoplight/prism-http-server");
const { getHttpOperationsFromSpec } = load("@stoplight/prism-http");
const { JSONSchemaFaker } = load("json-schema-faker");
const Ajv = load("ajv/dist/2020");
const addFormats = load("ajv-formats");

/** Serves the operations of a document that `keeps(operationId)` lets through. Each valid request gets a 204. */
async function prism(document, keeps = () => true) {
  // Prism takes no body where a Swagger document names no type.
  const copy = { ...(document.swagger && { consumes: ["application/json"] }), ...structuredClone(document) };
  // Prism would fetch it.
  if (/"\$ref":"[^#]/.test(JSON.stringify(copy))) throw new Error("The document refers to another.");
  for (const item of Object.values(copy.paths)) {
    for (const method of METHODS.filter((name) => item[name])) {
      if (keeps(item[method].operationId)) item[method].responses = { 204: { description: "Valid." } };
      else delete item[method];
    }
  }
  const server = createServer(await getHttpOperationsFromSpec(withoutUnused(copy)), {
    cors: false,
    config: { validateRequest: true, checkSecurity: false, errors: false, isProxy: false, mock: { dynamic: false } },
    components: { logger: load("pino")({ enabled: false, customLevels: { success: 12 } }) },
  });
  later(() => server.close());
  return server.listen(0, "127.0.0.1");
}

/** Prism expands every reference, which for all of Stripe's schemas takes minutes. */
function withoutUnused({ "x-webhooks": _, ...document }) {
  const { components = {}, ...rest } = document;
  const kept = { securitySchemes: components.securitySchemes ?? {} };
  const texts = [JSON.stringify(rest)];
  for (const text of texts) {
    for (const [, kind, name] of text.matchAll(/"#\/components\/(\w+)\/([^"/]+)/g)) {
      if (kept[kind]?.[name] || !components[kind]?.[name]) continue;
      kept[kind] = { ...kept[kind], [name]: components[kind][name] };
      texts.push(JSON.stringify(components[kind][name]));
    }
  }
  return document.components ? { ...rest, components: kept } : rest;
}

const ajv = addFormats(new Ajv({ strict: false, logger: false, unicodeRegExp: false, code: { optimize: false } }));

/** Seeded arguments that fit a schema, with as many optional ones as a few draws can give. Undefined if none does. */
function argumentsFor(schema) {
  const fits = ajv.compile(schema);
  let seed = 22;
  const random = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
  for (let draw = 0; draw < DRAWS; draw++) {
    JSONSchemaFaker.option({
      random,
      optionalsProbability: 0.8 * (1 - draw / (DRAWS - 1)),
      fillProperties: false,
      minItems: 1,
      maxItems: 2,
      minLength: 1,
      refDepthMax: 2,
      failOnInvalidFormat: false,
      failOnInvalidTypes: false,
    });
    try {
      const drawn = JSON.parse(JSON.stringify(JSONSchemaFaker.generate(withFiles(schema))));
      if (pruned(drawn, fits)) return drawn;
    } catch {
      // The next draw has fewer optional values, and may miss the one that the generator can't make.
    }
  }
  return undefined;
}

/** Takes out of the arguments whatever the generator got wrong within them. Says whether they then fit. */
function pruned(args, fits) {
  while (!fits(args)) {
    const steps = pointerSteps(fits.errors[0].instancePath);
    if (steps.length < 2) return false;
    const parent = valueAt(args, steps.slice(0, -1));
    if (Array.isArray(parent)) parent.splice(steps.at(-1), 1);
    else delete parent[steps.at(-1)];
  }
  return true;
}

/** The generator knows nothing of `contentEncoding`. */
function withFiles(schema) {
  return JSON.parse(JSON.stringify(schema), (_, node) =>
    node?.contentEncoding === "base64" ? { const: btoa("file") } : node,
  );
}

/** The settings of an agent in front of Prism. Drawn arguments have passwords, which the boundary would refuse. */
export async function judgedAgent(openapi, document, keeps) {
  const boundary = { allow: [{ skill: "*", arguments: "" }] };
  return { openapi, baseUrl: await prism(document, keeps), auth: { bearer: fakeKey() }, boundary, timeout: "20s" };
}

/** Calls each tool. Gives why each that failed did so, by its name, and the names of those for which nothing could be drawn. */
export async function callAll(client, tools) {
  const [refused, undrawn] = [{}, []];
  for (const { name, inputSchema } of tools) {
    const args = argumentsFor(inputSchema);
    const { isError, content } = args ? await client.callTool({ name, arguments: args }) : {};
    if (!args) undrawn.push(name);
    if (isError)
      refused[name] = content
        .map(({ text }) => text.replace(/.*"validation":/, ""))
        .join(" ")
        .slice(0, 400);
  }
  return { refused, undrawn };
}
