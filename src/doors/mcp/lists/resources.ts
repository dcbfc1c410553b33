import { hasCode, WaybillError } from "../../../../protocol/errors.ts";
import { isObject, type JsonObject } from "../../../../protocol/json.ts";
import { type Freshness, RESOURCES, TEMPLATES } from "./inventory.ts";
import { type ListRequest, relay } from "./relay.ts";
import { aliasOf, claimants, fallbackAgents, type ResourceSource, readAlias } from "./uris.ts";

type ResourceSearch = Pick<ListRequest, "scope" | "inventory">;

/** Returns the agents that may have a URI or template, the likeliest first. */
export async function locate({ scope, inventory }: ResourceSearch, uri: string): Promise<ResourceSource[]> {
  const providers = scope.providers("resources");
  const alias = scope.agent === undefined && readAlias(uri);
  if (alias) return providers.includes(alias.agent) ? [alias] : [];
  const at = (agents: string[]) => agents.map((agent) => ({ agent, uri }));
  if (providers.length <= 1) return at(providers);

  const gather = (freshness: Freshness) =>
    Promise.all([inventory.gather(scope, RESOURCES, freshness), inventory.gather(scope, TEMPLATES, freshness)]);
  const known = claimants(uri, ...(await gather("recent")));
  if (known.length > 0) return at(known);
  const lists = await gather("fresh");
  const claiming = claimants(uri, ...lists);
  return at(claiming.length > 0 ? claiming : fallbackAgents(uri, ...lists));
}

/** Finds a URI's agent. If the lists are ambiguous a read decides, since servers accept any URI in a subscription. */
export async function sourceOf(search: ResourceSearch, uri: string, signal: AbortSignal): Promise<ResourceSource> {
  const sources = await locate(search, uri);
  return firstOf(sources, async (source) => {
    if (sources.length > 1) await search.scope.ask(source.agent, "resources/read", { uri: source.uri }, signal);
    return source;
  });
}

export async function readResource(
  listRequest: ListRequest,
  params: JsonObject & { uri: string },
): Promise<JsonObject> {
  return firstOf(await locate(listRequest, params.uri), async ({ agent, uri }) => {
    const result = await relay(listRequest, agent, { ...params, uri });
    if (uri === params.uri || !Array.isArray(result.contents)) return result;
    const contents = result.contents.filter(isObject);
    return {
      ...result,
      contents: contents.map((item) => ({ ...item, uri: aliasOf({ agent, uri: String(item.uri) }) })),
    };
  });
}

/** Returns the first success. Otherwise throws the first error that is not "not found", or else the first error. */
async function firstOf<T>(sources: ResourceSource[], attempt: (source: ResourceSource) => Promise<T>): Promise<T> {
  const errors: unknown[] = [];
  for (const source of sources) {
    try {
      return await attempt(source);
    } catch (error) {
      errors.push(error);
    }
  }
  throw (
    errors.find((error) => !hasCode(error, "NOT_FOUND", "INVALID_PARAMS")) ??
    errors[0] ??
    new WaybillError("NOT_FOUND", "No agent has this resource. resources/list names those that there are.")
  );
}
