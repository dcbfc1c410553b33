/** Makes an operation's HTTP request from a call's arguments. */
import type { JsonObject } from "../../../protocol/json.ts";
import type { Call } from "../../../src/agents/agent.ts";
import type { LinkRequest } from "../../../src/agents/link.ts";
import type { AgentConfig } from "../../../src/config/agents.ts";
import { withoutLogin } from "../../../src/io/outbound/url-login.ts";
import { BODY, type Operation, PATH_VARIABLE, type Parameter, TOKEN } from "../operation.ts";
import { invalid } from "./arguments.ts";
import { encodedBody } from "./body.ts";
import type { Paths } from "./paths.ts";
import { cookieEncoded, expanded, type Pair, pairsOf, percentEncoded, queryOf, unescaped } from "./styles.ts";

interface Given {
  parameter: Parameter;
  value: unknown;
}

export interface RequestOptions {
  config: AgentConfig;
  call: Call;
  paths: Paths;
}

export async function requestFor(
  operation: Operation,
  args: JsonObject,
  { config, call, paths }: RequestOptions,
): Promise<LinkRequest> {
  const { method, server = "", path, parameters, accept, keyPlaces } = operation;
  const givenIn = (location: Parameter["in"]): Given[] =>
    parameters
      .filter((parameter) => parameter.in === location && Object.hasOwn(args, parameter.argument))
      .map((parameter) => ({ parameter, value: args[parameter.argument] }));

  const url = withoutLogin(config.baseUrl ?? server);
  const [template = "", ownQuery = ""] = path.split(/\?(.*)/s);
  const fill = (text: string) => filled(text, givenIn("path"));
  const ownPath = template
    .split("/")
    .map((segment) => checkedSegment(segment, fill))
    .join("/");
  paths.assertOwn(operation, ownPath);
  url.pathname = url.pathname.replace(/\/$/, "") + ownPath;
  url.search = [url.search.slice(1), fill(ownQuery)].filter(Boolean).join("&");
  const query = queryOf(pairsFor(givenIn("query"), operation, [...url.searchParams.keys()]));
  url.search = [url.search.slice(1), query].filter(Boolean).join("&");
  url.hash = "";

  const configured = new Headers(config.headers);
  const headers: Record<string, string> = { accept: configured.get("accept") ?? accept, ...call.trace };
  for (const given of givenIn("header")) headers[given.parameter.name.toLowerCase()] = headerOf(given);
  const cookies = [configured.get("cookie") ?? [], pairsFor(givenIn("cookie"), operation, []).map(cookieOf)].flat();
  if (cookies.length > 0) headers.cookie = cookies.join("; ");

  const sent = operation.body && Object.hasOwn(args, BODY) ? await encodedBody(operation.body, args[BODY]) : undefined;
  if (sent) headers["content-type"] = sent.mediaType;
  return { url, method, headers, body: sent?.content, keyPlaces, mayPointAway: true, signal: call.signal };
}

function filled(template: string, given: Given[]): string {
  return template.replace(PATH_VARIABLE, (whole, name: string) => {
    const one = given.find(({ parameter }) => parameter.name === name);
    return one ? expanded(one.parameter, one.value, percentEncoded) : whole;
  });
}

/** No encoding keeps `..` from being a step up, nor an empty segment from naming the whole collection. */
function checkedSegment(template: string, fill: (template: string) => string): string {
  const segment = fill(template);
  if (segment === template || !/^\.{0,2}$/.test(segment)) return segment;
  throw invalid(`${template} in the path can't be empty, "." or "..".`);
}

/** The keys of an exploded object become names, and must not be those that belong to something else. */
function pairsFor(given: Given[], { parameters, keyPlaces = [] }: Operation, fixed: string[]): Pair[] {
  return given.flatMap(({ parameter, value }) => {
    const others = [...parameters, ...keyPlaces].flatMap((one) =>
      one !== parameter && one.in === parameter.in ? one.name : [],
    );
    const taken = new Set([...others, ...fixed].filter((name) => name !== parameter.name));
    const pairs = pairsOf(parameter, value, parameter.in === "cookie" ? cookieEncoded : percentEncoded);
    const [clash] = pairs.find(([name]) => taken.has(name)) ?? [];
    if (clash !== undefined)
      throw invalid(`${parameter.argument} can't have the key ${clash}, which is another parameter.`);
    return pairs;
  });
}

/** A server decodes no header, so what one can't hold is refused. */
function headerOf({ parameter, value }: Given): string {
  const text = expanded(parameter, value, unescaped);
  if (/^[\t\x20-\x7e]*$/.test(text)) return text;
  throw invalid(`${parameter.argument} is a header, and takes one line of ASCII text.`);
}

function cookieOf([name, value]: Pair): string {
  if (TOKEN.test(name)) return `${name}=${value}`;
  throw invalid(`${JSON.stringify(name.slice(0, 100))} can't be the name of a cookie.`);
}
