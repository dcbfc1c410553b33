import { isObject, type JsonObject, valueAt } from "../protocol/json.ts";

/** The `type` that 0.3 gives a security scheme, by the key that 1.0 wraps it in. */
const SCHEME_TYPES = {
  httpAuthSecurityScheme: "http",
  oauth2SecurityScheme: "oauth2",
  openIdConnectSecurityScheme: "openIdConnect",
};

/** The fields that A2A 0.3 readers need. A card that is merged with them can be read by both versions. */
export function legacyFieldsOf(card: JsonObject): JsonObject {
  const { securitySchemes, securityRequirements } = card;
  return {
    protocolVersion: "0.3.0",
    url: valueAt(card, ["supportedInterfaces", "0", "url"]),
    preferredTransport: "JSONRPC",
    supportsAuthenticatedExtendedCard: valueAt(card, ["capabilities", "extendedAgentCard"]),
    securitySchemes: mapValues(securitySchemes, inBothShapes),
    security: Array.isArray(securityRequirements) ? securityRequirements.map(scopesByScheme) : undefined,
  };
}

function inBothShapes(scheme: unknown): unknown {
  for (const [key, type] of Object.entries(SCHEME_TYPES)) {
    const fields = valueAt(scheme, [key]);
    if (isObject(fields)) return { type, ...fields, [key]: fields };
  }
  return scheme;
}

function scopesByScheme(requirement: unknown): JsonObject | undefined {
  return mapValues(valueAt(requirement, ["schemes"]), (scopes) => valueAt(scopes, ["list"]) ?? []);
}

function mapValues(object: unknown, convert: (value: unknown) => unknown): JsonObject | undefined {
  if (!isObject(object)) return undefined;
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, convert(value)]));
}
