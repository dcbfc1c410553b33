import { decodeJwt, exportJWK, generateKeyPair, jwtVerify, SignJWT } from "jose";
import Provider, { errors } from "oidc-provider";
import { listen } from "./http.js";
import { fakeKey } from "./secrets.js";

export const TOKEN_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
const ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token";
export const REDIRECT_URI = "http://127.0.0.1/callback";

/**
 * An authorization server on oidc-provider. A token for a `resource` is a JWT with that audience and any of `scopes`,
 * and lasts `lifetime` seconds. It signs `user` in and consents unasked. `client` may use every grant, and others can
 * register. `grants` keeps the parameters of each token request that succeeded, and `requests` each path asked for.
 */
export async function issuer({ scopes = ["read", "write"], lifetime = 600, user = "ada", claims, port } = {}) {
  const requests = [];
  const grants = [];
  const server = await listen((request, response) => {
    requests.push(request.url.replace(/\?.*/, ""));
    return request.url.startsWith("/interaction/") ? consent(request, response) : callback(request, response);
  }, port);
  const { url } = server;
  const { privateKey, publicKey } = await generateKeyPair("RS256", { extractable: true });
  const kid = crypto.randomUUID();
  const client = { id: "machine", secret: fakeKey() };

  const provider = new Provider(url, {
    jwks: { keys: [{ ...(await exportJWK(privateKey)), kid }] },
    cookies: { keys: [fakeKey()] },
    clients: [
      {
        client_id: client.id,
        client_secret: client.secret,
        application_type: "native",
        grant_types: ["client_credentials", "authorization_code", "refresh_token", TOKEN_EXCHANGE],
        redirect_uris: [REDIRECT_URI],
      },
    ],
    scopes: ["openid", "offline_access", ...scopes],
    pkce: { required: () => true },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    issueRefreshToken: (_, asking) => asking.grantTypeAllowed("refresh_token"),
    expiresWithSession: () => false,
    extraTokenClaims: () => claims,
    ttl: {
      AccessToken: lifetime,
      ClientCredentials: lifetime,
      ...Object.fromEntries(["Grant", "IdToken", "Interaction", "RefreshToken", "Session"].map((name) => [name, 3600])),
    },
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      registration: { enabled: true },
      resourceIndicators: {
        enabled: true,
        useGrantedResource: () => true,
        getResourceServerInfo: (_, audience) => ({ audience, scope: scopes.join(" "), accessTokenFormat: "jwt" }),
      },
    },
  });
  provider.registerGrantType(TOKEN_EXCHANGE, exchange, [
    ...["subject_token", "subject_token_type", "requested_token_type"],
    ...["resource", "audience", "scope"],
  ]);
  provider.on("grant.success", ({ oidc }) => grants.push({ ...oidc.params, client_id: oidc.client.clientId }));
  const callback = provider.callback();

  /** An access token under the issuer's key, made to order. `header` overrides its header. */
  function mint(payload, header) {
    const now = Math.floor(Date.now() / 1000);
    return new SignJWT({ iss: url, sub: user, iat: now, exp: now + lifetime, jti: crypto.randomUUID(), ...payload })
      .setProtectedHeader({ alg: "RS256", typ: "at+jwt", kid, ...header })
      .sign(privateKey);
  }

  /** The claims of one of its tokens. It rejects for any other. */
  const verify = async (token, audience) => (await jwtVerify(token, publicKey, { issuer: url, audience })).payload;

  /** RFC 8693, which oidc-provider leaves to its user. */
  async function exchange(context) {
    const { subject_token: token, resource, audience, scope } = context.oidc.params;
    await verify(token).catch(() => Promise.reject(new errors.InvalidGrant("subject_token is not valid")));
    const act = { sub: context.oidc.client.clientId };
    context.body = {
      access_token: await mint({ sub: decodeJwt(token).sub, aud: audience ?? resource, scope, act }),
      issued_token_type: ACCESS_TOKEN,
      token_type: "Bearer",
      expires_in: lifetime,
    };
  }

  async function consent(request, response) {
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: user, clientId: params.client_id });
    grant.addOIDCScope(params.scope ?? "");
    for (const resource of [params.resource ?? []].flat()) grant.addResourceScope(resource, params.scope ?? "");
    const result = { login: { accountId: user }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  }

  /** Plays the browser from an authorization URL, and gives the URL that it is sent back to, without visiting it. */
  async function authorize(start) {
    const cookies = new Map();
    let next = new URL(start);
    while (next.origin === url) {
      const cookie = [...cookies].map((pair) => pair.join("=")).join("; ");
      const response = await fetch(next, { redirect: "manual", headers: { cookie } });
      for (const line of response.headers.getSetCookie()) cookies.set(...line.split(";")[0].split("="));
      const page = await response.text();
      if (!response.headers.has("location")) throw new Error(`The issuer answered ${response.status}: ${page}`);
      next = new URL(response.headers.get("location"), next);
    }
    return next;
  }

  /** The token endpoint's reply to `client`. The grant is client credentials, unless `params` names another. */
  async function token(params) {
    const response = await fetch(`${url}/token`, {
      method: "POST",
      headers: { authorization: `Basic ${btoa(`${client.id}:${client.secret}`)}` },
      body: new URLSearchParams({ grant_type: "client_credentials", ...params }),
    });
    return response.json();
  }

  return { ...server, tokenUrl: `${url}/token`, provider, client, requests, grants, mint, verify, authorize, token };
}
