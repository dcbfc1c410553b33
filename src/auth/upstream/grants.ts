import { LRUCache } from "lru-cache";
import { hasCode, WaybillError } from "../../../protocol/errors.ts";
import { type Authority, findAuthority } from "./discovery.ts";
import { type LoginRecords, StoredLogin } from "./logins.ts";
import { OAuthClient, type OAuthClientOptions } from "./oauth-client.ts";
import { type AccessToken, TokenCache } from "./token-cache.ts";
import { requestToken, type TokenRequest } from "./token-request.ts";
import { noToken, type OnBehalfOf, type Tokens } from "./tokens.ts";

/** How many callers' exchanged tokens are cached for one agent. The least recently used goes first. */
const MAX_EXCHANGED = 1000;
const EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
const ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token";

export type GrantOptions = OAuthClientOptions & LoginRecords;

type Obtain = (refused: string | undefined) => Promise<AccessToken>;
type RequestToken = (grantType: string, params?: TokenRequest["params"]) => Promise<AccessToken>;

/** The tokens for an agent whose `auth` has a `grant`. */
export function tokensFor(options: GrantOptions): Tokens | undefined {
  const { auth } = options.config;
  if (!auth?.grant) return undefined;
  const oauthClient = new OAuthClient(options);
  const cached = (obtain: Obtain) =>
    new TokenCache((refused) =>
      obtain(refused).catch((error: unknown) => {
        if (!hasCode(error, "STORE_UNAVAILABLE")) throw oauthClient.failure(error);
        throw new WaybillError("AGENT_UNREACHABLE", `No token for ${oauthClient.name}: the store is unavailable.`);
      }),
    );

  if (auth.grant === "login") {
    const login = new StoredLogin(oauthClient, options);
    const cache = cached((refused) => login.accessToken(refused));
    return tokensIn(() => cache);
  }
  const ask = tokenEndpoint(oauthClient);
  const own = cached(() => ask("client_credentials"));
  if (auth.grant === "client") return tokensIn(() => own);

  const exchanged = new LRUCache<string, TokenCache>({ max: MAX_EXCHANGED });
  const forDiscovery = auth.clientSecret && auth.discovery !== "anonymous" ? own : undefined;
  const cacheFor = (token: string) => {
    const cache = exchanged.get(token) ?? cached(() => exchange(oauthClient, ask, token));
    exchanged.set(token, cache);
    return cache;
  };
  return {
    ...tokensIn((behalf) => {
      if (!behalf) return forDiscovery;
      if (behalf.token !== undefined) return cacheFor(behalf.token);
      throw noToken(
        `${oauthClient.name} acts for each caller (auth.grant: exchange). Call it with an OAuth access token.`,
      );
    }),
    recentlySent(behalf) {
      const token = behalf?.token;
      if (token === undefined) return () => own.recent;
      // A call keeps a reference to its cache, which may be evicted here while the call lasts.
      const first = cacheFor(token);
      return () => [...own.recent, ...first.recent, ...(exchanged.peek(token)?.recent ?? [])];
    },
  };
}

function tokensIn(cacheFor: (behalf: OnBehalfOf | undefined) => TokenCache | undefined): Tokens {
  return {
    get: async (behalf, signal) => cacheFor(behalf)?.get(signal),
    drop: (behalf, token) => cacheFor(behalf)?.drop(token),
    recentlySent: (behalf) => () => cacheFor(behalf)?.recent ?? [],
  };
}

/** RFC 8693 §2.1. */
async function exchange(oauthClient: OAuthClient, ask: RequestToken, token: string): Promise<AccessToken> {
  const params = { subject_token: token, subject_token_type: ACCESS_TOKEN, requested_token_type: ACCESS_TOKEN };
  const issued = await ask(EXCHANGE, params);
  if (issued.token !== token) return issued;
  throw oauthClient.refusal("the issuer gave back the caller's own token. Check auth.resource and auth.audience.");
}

/** Requests tokens as the configured client. The endpoint is discovered once, or again after a failure. */
function tokenEndpoint(oauthClient: OAuthClient): RequestToken {
  const client = { ...oauthClient.auth, clientId: oauthClient.auth.clientId ?? "" };
  let found: Promise<Authority> | undefined;
  return async (grantType, params) => {
    found ??= findAuthority(oauthClient).catch((error: unknown) => {
      found = undefined;
      throw error;
    });
    const authority = await found;
    const scope = authority.scopes.join(" ");
    return (await requestToken(oauthClient, { authority, client, grantType, params: { scope, ...params } })).lease;
  };
}
