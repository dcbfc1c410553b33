/** An API's profile: each operation that the settings select becomes a tool, or is withheld alone with its reason. */
import { readListedTool, skillFromTool } from "../../../cards/from-tools.ts";
import { didYouMean, toolNames } from "../../../cards/names.ts";
import type { Profile, Skill } from "../../../cards/profile.ts";
import { shortHash } from "../../../protocol/encoding.ts";
import { messageOf, WaybillError } from "../../../protocol/errors.ts";
import { spend } from "../../../protocol/slices.ts";
import { yieldTurn } from "../../../protocol/timers.ts";
import type { AgentSetup } from "../../../src/agents/agent.ts";
import { sharedProfile } from "../../../src/agents/shared-catalog.ts";
import type { AgentConfig } from "../../../src/config/agents.ts";
import { METHODS } from "../../../src/config/kinds/openapi.ts";
import { Paths } from "../calls/paths.ts";
import { type ApiDocument, type DocumentedOperation, type Inputs, readDocument } from "../document/document.ts";
import type { DocumentReader } from "../document/files.ts";
import { isConcrete, isJsonType } from "../media-types.ts";
import { type Operation, TOKEN } from "../operation.ts";
import { bodyOf } from "./body.ts";
import { parametersOf } from "./parameters.ts";
import { type Named, Security } from "./security.ts";
import { homeOf, serverOf } from "./servers.ts";

const MAX_ID = 128;
const MAX_DESCRIPTION = 500;
/** The characters of all its tools' schemas. Each tool repeats the definitions that it uses. */
const MAX_SCHEMAS = 32 * 2 ** 20;

const SAFE = { readOnlyHint: true, destructiveHint: false, idempotentHint: true };
const IDEMPOTENT = { readOnlyHint: false, destructiveHint: true, idempotentHint: true };
const UNSAFE = { ...IDEMPOTENT, idempotentHint: false };
/** RFC 9110, 9.2. A POST may well be a refund or a deletion, so it counts as destructive. */
const HINTS = {
  GET: SAFE,
  HEAD: SAFE,
  OPTIONS: SAFE,
  PUT: IDEMPOTENT,
  DELETE: IDEMPOTENT,
  POST: UNSAFE,
  PATCH: UNSAFE,
};

interface Api {
  document: ApiDocument;
  security: Security;
  /** Missing where `baseUrl` is configured. */
  home: URL | undefined;
}

export interface DescribedApi {
  profile: Profile;
  paths: Paths;
}

export async function describeApi(reader: DocumentReader, { name, config }: AgentSetup): Promise<DescribedApi> {
  try {
    const document = await readDocument(reader);
    const home = config.baseUrl ? undefined : homeOf(document.servers, reader.root);
    const { title = name, summary, description, version } = document.info;
    const about = summary ?? description?.split(/\n\s*\n/, 1)[0]?.slice(0, MAX_DESCRIPTION);
    const skills = await skillsOf({ document, security: new Security(document, config), home }, config);
    const profile = { name: title, description: about?.trim() || `The HTTP API ${title}.`, version, ...skills };
    return { profile: sharedProfile(profile), paths: new Paths(document.operations) };
  } catch (error) {
    throw new WaybillError("AGENT_UNREACHABLE", `The document of ${name} can't be used: ${reasonOf(error)}.`);
  }
}

async function skillsOf(api: Api, { methods, tags }: AgentConfig): Promise<Pick<Profile, "skills" | "warnings">> {
  const { operations } = api.document;
  const isSelected = (operation: DocumentedOperation) =>
    (methods?.some((method) => method === operation.method) ?? true) &&
    (tags?.some((tag) => operation.tags.includes(tag)) ?? true);
  const known = new Set(operations.flatMap((operation) => operation.tags.filter((tag) => tag !== undefined)));
  const strays = (tags ?? []).filter((tag) => !known.has(tag));
  const warnings = [
    ...strays.map((tag) => `Its tags name ${tag}, which no operation has.${didYouMean(tag, known)}`),
    ...api.document.warnings,
  ];

  const skills: Skill[] = [];
  let total = 0;
  for (const [id, operation] of withIds(operations)) {
    if (!isSelected(operation)) continue;
    try {
      const { skill, size } = await skillOf(id, operation, api);
      skills.push(skill);
      total += size;
      if (spend(size)) await yieldTurn();
    } catch (error) {
      warnings.push(`Operation ${JSON.stringify(id)} is withheld: ${reasonOf(error)}.`);
    }
    if (total > MAX_SCHEMAS)
      throw new Error(`its tools have over ${MAX_SCHEMAS} bytes of schemas. Select some with tags or methods`);
  }
  if (skills.length === 0) throw new Error(["it leaves no operation to offer", ...warnings.slice(0, 3)].join(". "));
  return { skills, warnings: [...warnings, ...api.security.advice(operations.filter(isSelected))] };
}

/** An operation without an id, or with one that an earlier one has, is named by its method and path. */
function withIds(operations: DocumentedOperation[]): Map<string, DocumentedOperation> {
  const written = new Set(operations.map(({ operationId }) => operationId));
  const named = new Map<string, DocumentedOperation>();
  for (const operation of operations) {
    const { operationId = "", method, path } = operation;
    const own = operationId.length > MAX_ID ? toolNames("", [operationId])[0] : operationId;
    const made = [method.toLowerCase(), ...(path.match(/[\p{L}\p{N}]+/gu) ?? [])].join("_").slice(0, MAX_ID);
    const free = written.has(made) || named.has(made) ? `${made}_${shortHash(`${method} ${path}`)}` : made;
    named.set(own && !named.has(own) ? own : free, operation);
  }
  return named;
}

async function skillOf(id: string, documented: DocumentedOperation, { document: { schemas }, security, home }: Api) {
  const method = METHODS.find((name) => name === documented.method);
  if (!method) throw new Error(`we send no ${documented.method}`);
  const path = pathOf(documented);
  const inputs = await documented.inputs();
  const sends = await bodyOf(inputs.requestBody, schemas);
  const { body, arg } = (method !== "GET" && method !== "HEAD" && sends) || {};
  if (sends?.arg.isRequired && !body) throw new Error(`it needs a body, which a ${method} can't have`);
  const hides = (parameter: Named) => security.hides(documented, parameter);
  const { parameters, args } = await parametersOf(inputs.parameters, {
    path,
    schemas,
    hides,
    taken: arg ? [arg.name] : [],
  });

  const all = arg ? [...args, arg] : args;
  const required = all.filter(({ isRequired }) => isRequired).map(({ name }) => name);
  const { schema: inputSchema, size } = await schemas.whole({
    type: "object",
    properties: Object.fromEntries(all.map(({ name, schema }) => [name, schema])),
    ...(required.length > 0 && { required }),
    additionalProperties: false,
  });
  const replies = await documented.replies();
  const operation: Operation = {
    method,
    server: home && serverOf(documented.servers, home).href,
    path,
    parameters,
    body,
    accept: acceptFor(replies.mediaTypes, inputs),
    replyHeaders: [...new Set(replies.headers.filter((name) => TOKEN.test(name)).map((name) => name.toLowerCase()))],
    keyPlaces: security.keyPlacesFor(documented, parameters),
  };
  const { summary: title, tags } = documented;
  const { tool } = readListedTool({
    name: id,
    title,
    description: descriptionOf(documented),
    inputSchema,
    annotations: HINTS[method],
  });
  const skill = skillFromTool(tool);
  const allTags = [...skill.tags, ...tags.filter((tag) => tag !== undefined)];
  return { skill: { ...skill, tags: allTags, judgesArguments: true, operation }, size };
}

/** Some documents tell two operations at one path apart by a fragment, which is never sent. */
function pathOf({ path }: DocumentedOperation): string {
  if (!path.startsWith("/") || /[/\\](\.|%2e){1,2}([/\\?#]|$)/i.test(path))
    throw new Error("its path leads out of the API");
  return path.replace(/#.*/s, "");
}

function descriptionOf({ summary, description, deprecated, method, path }: DocumentedOperation): string {
  const texts = [...new Set([summary?.trim(), description?.trim()])].filter(Boolean);
  return (deprecated ? "Deprecated. " : "") + (texts.join("\n\n") || `${method} ${path}`);
}

/** JSON comes first, since it becomes data. An error may come in any type, unless the API takes only certain values here. */
function acceptFor(mediaTypes: string[], { parameters }: Inputs): string {
  const offered = [...new Set(mediaTypes.filter(isConcrete))];
  const json = offered.length === 0 ? "application/json" : offered.find(isJsonType);
  const isStrict = parameters.some((one) => one.in === "header" && one.name?.toLowerCase() === "accept");
  return (json ?? offered.join(", ")) + (isStrict ? "" : ", */*;q=0.1");
}

function reasonOf(error: unknown): string {
  return messageOf(error).replace(/\.$/, "");
}
