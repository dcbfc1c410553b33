/** Maps a document's security schemes to the agent's `auth` and `headers`. */
import { isObject, type JsonObject, valueAt } from "../../../protocol/json.ts";
import type { KeyPlace } from "../../../src/auth/upstream/key-place.ts";
import type { AgentConfig } from "../../../src/config/agents.ts";
import type { ApiDocument, DocumentedOperation } from "../document/document.ts";
import { TOKEN } from "../operation.ts";

/** HTTP and the gateway set these, so no caller may. */
const OWN_HEADERS =
  /^(accept(-encoding)?|authorization|connection|content-(length|type|encoding)|cookie|expect|host|keep-alive|te|trailer|transfer-encoding|upgrade|user-agent|trace(parent|state)|forwarded|(proxy|x-forwarded)-.*|x-(http-)?method(-override)?)$/;

/** A key is safest in a header. A cookie is mostly a browser's session, which a server may just ignore. */
const PREFERRED: KeyPlace["in"][] = ["bearer", "header", "basic", "query", "cookie"];

export interface Named {
  in: string;
  name?: string;
}

export class Security {
  readonly #schemes: ApiDocument["securitySchemes"];
  readonly #config: AgentConfig;
  /** The places that the settings fill, those that any scheme names, and those that any operation requires. */
  readonly #configured: Set<string>;
  readonly #named: Set<string>;
  readonly #required: Set<string>;

  constructor({ securitySchemes, operations }: ApiDocument, config: AgentConfig) {
    const { headers = {}, baseUrl } = config;
    this.#schemes = securitySchemes;
    this.#config = config;
    this.#configured = new Set([
      ...Object.keys(headers).map((name) => keyOf({ in: "header", name })),
      ...[...(baseUrl ? new URL(baseUrl).searchParams.keys() : [])].map((name) => keyOf({ in: "query", name })),
    ]);
    this.#named = keysOf([...securitySchemes.values()]);
    this.#required = keysOf(operations.flatMap((operation) => this.#requiredBy(operation)));
    if (config.auth?.userKey) this.#named.add(keyOf({ in: "header", name: config.auth.userKey.header }));
  }

  /** Whether a parameter is kept from the tool's arguments. */
  hides(operation: DocumentedOperation, parameter: Named): boolean {
    const key = keyOf(parameter);
    const isOwn = parameter.in === "header" && OWN_HEADERS.test(parameter.name?.toLowerCase() ?? "");
    // `?key=` may be one operation's credential, and another's ordinary argument.
    const isOthers =
      parameter.in === "query" && this.#required.has(key) && !keysOf(this.#requiredBy(operation)).has(key);
    return isOwn || this.#configured.has(key) || (this.#named.has(key) && !isOthers);
  }

  /** Where the `bearer` or a person's own key may go. Undefined stands for `Authorization`, or the configured header. */
  keyPlacesFor(operation: DocumentedOperation, parameters: Named[]): KeyPlace[] | undefined {
    const { bearer, userKey } = this.#config.auth ?? {};
    const isPlaced = userKey && (userKey.header.toLowerCase() !== "authorization" || userKey.scheme !== undefined);
    if (isPlaced || (!bearer && !userKey)) return undefined;
    const required = this.#requiredBy(operation);
    const taken = new Set([...this.#configured, ...parameters.map(keyOf)]);
    return (required.length > 0 ? required : [...this.#schemes.values()])
      .map(placeOf)
      .filter((place) => !taken.has(keyOf(place)))
      .sort((a, b) => PREFERRED.indexOf(a.in) - PREFERRED.indexOf(b.in));
  }

  /** Says which `auth` to add, if the document asks for one that the settings lack. */
  advice(operations: DocumentedOperation[]): string[] {
    const { auth, headers, baseUrl } = this.#config;
    const required = operations.flatMap((operation) => this.#requiredBy(operation));
    const isLacking = auth ? auth.grant && !auth.issuer && !auth.tokenUrl : !headers && !/[@?]/.test(baseUrl ?? "");
    if (!isLacking || required.length === 0) return [];
    const flows = required.flatMap((scheme) => flowOf(scheme) ?? []);
    if (auth && flows.length === 0) return [];
    const ways = new Set([...flows, ...(auth ? [] : ['{ bearer: "${KEY}" }', "{ userKey: {} }"])]);
    return [`Its document asks for a login. Check that it is right, and set auth to ${[...ways].join(", or ")}.`];
  }

  #requiredBy({ security = [] }: DocumentedOperation): JsonObject[] {
    const names = security.flatMap((requirement) => Object.keys(requirement));
    return names.map((name) => this.#schemes.get(name)).filter(isObject);
  }
}

function placeOf({ type, scheme, in: location, name }: JsonObject): KeyPlace {
  if (type === "http" && String(scheme).toLowerCase() === "basic") return { in: "basic" };
  if (type !== "apiKey" || typeof name !== "string") return { in: "bearer" };
  if (location === "query") return { in: location, name };
  // Swagger has no scheme for a bearer token, so its documents call that a key in `Authorization`.
  const isBearer = location === "header" && name.toLowerCase() === "authorization";
  return (location === "header" || location === "cookie") && TOKEN.test(name) && !isBearer
    ? { in: location, name }
    : { in: "bearer" };
}

function keysOf(schemes: JsonObject[]): Set<string> {
  return new Set(schemes.map(placeOf).map(keyOf));
}

function keyOf({ in: location, name = "" }: Named): string {
  return `${location} ${location === "header" ? name.toLowerCase() : name}`;
}

/** A document's addresses are only suggested. If they were used unseen, it could ask for the client's secret. */
function flowOf({ flows }: JsonObject): string | undefined {
  const urlIn = (flow: string, field: string) => {
    const url = valueAt(flows, [flow, field]);
    return typeof url === "string" && /^[\w:/.~%-]{1,200}$/.test(url) ? `${field}: "${url}"` : undefined;
  };
  const signIn = [urlIn("authorizationCode", "authorizationUrl"), urlIn("authorizationCode", "tokenUrl")];
  if (signIn.every(Boolean)) return `{ grant: user, clientId: ID, ${signIn.join(", ")} }`;
  const tokenUrl = urlIn("clientCredentials", "tokenUrl");
  return tokenUrl && `{ grant: client, clientId: ID, clientSecret: "\${SECRET}", ${tokenUrl} }`;
}
