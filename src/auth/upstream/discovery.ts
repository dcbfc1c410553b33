/** Finds who issues an agent's tokens (MCP's *Authorization Server Discovery*, RFC 9728 and RFC 8414). */

import type * as oauth from "oauth4webapi";
import * as z from "zod";
import { WaybillError } from "../../../protocol/errors.ts";
import { lenient } from "../../../protocol/json.ts";
import { USER_AGENT } from "../../../protocol/product.ts";
import { timeLimit } from "../../../protocol/timers.ts";
import { hasClientSecret } from "../../config/sections/upstream-auth.ts";
import { httpUrl } from "../../config/units.ts";
import type { HttpRequest } from "../../io/http.ts";
import { firstDocument, metadataUrls } from "../discovery.ts";
import { isAliasOf, isEntra } from "../entra.ts";
import { type Challenge, challengeIn } from "./challenge.ts";
import { AGENT_DOWN, type OAuthClient } from "./oauth-client.ts";
import { fieldsOf } from "./replies.ts";

const CHALLENGE_TIMEOUT_MS = 10_000;
const RESOURCE_PATH = "/.well-known/oauth-protected-resource";

/** A request that does no work, and that a server guards even if it lets anyone shake hands. */
const MCP_PROBE = {
  method: "POST",
  headers: { "content-type": "application/json", accept: "application/json, text/event-stream" },
  body: '{"jsonrpc":"2.0","id":0,"method":"tools/list"}',
} as const;

const names = lenient(z.array(z.string()));

const resourceMetadata = z.object({
  resource: httpUrl,
  authorization_servers: z.tuple([httpUrl], z.string()),
  scopes_supported: names,
});

const issuerMetadata = z.looseObject({
  issuer: httpUrl,
  token_endpoint: httpUrl,
  scopes_supported: names,
  grant_types_supported: names,
  token_endpoint_auth_methods_supported: names,
  code_challenge_methods_supported: z.array(z.string()).optional().catch([]),
});

/** Where tokens come from, and what they are asked for. */
export interface Authority {
  server: oauth.AuthorizationServer;
  /** RFC 8707. */
  resource: string | undefined;
  scopes: string[];
}

interface IssuerHints {
  issuer: string;
  resource?: string;
  scopes?: string[];
  /** Its endpoints, in case it has no metadata. */
  fallback?: oauth.AuthorizationServer;
}

export async function findAuthority(oauthClient: OAuthClient): Promise<Authority> {
  const { auth } = oauthClient;
  const given = auth.issuer ?? auth.tokenUrl;
  const hints: IssuerHints = given ? { issuer: given } : await askAgent(oauthClient);
  const ownUrl = ownUrlOf(oauthClient);
  if (!mayShowSecret(oauthClient, hints.issuer)) throw unnamedIssuer(oauthClient, hints);
  const authority = {
    server: auth.tokenUrl
      ? { issuer: hints.issuer, token_endpoint: auth.tokenUrl, authorization_endpoint: auth.authorizationUrl }
      : await describeIssuer(oauthClient, hints),
    resource: auth.resource === false ? undefined : (auth.resource ?? hints.resource ?? ownUrl),
    scopes: auth.scopes ?? hints.scopes ?? [],
  };
  assertTrusted(oauthClient, authority);
  return authority;
}

/** Refuses a token endpoint that only the agent vouches for, if it would be shown what is meant for another party. */
export function assertTrusted(oauthClient: OAuthClient, { server, resource, scopes }: Authority): void {
  const { issuer, token_endpoint: endpoint = issuer } = server;
  if (!mayShowSecret(oauthClient, endpoint)) throw unnamedIssuer(oauthClient, { issuer, resource, scopes }, endpoint);
}

/** An agent could send a person to a real sign-in, and take the code at an endpoint of its own (RFC 9700 §4.4). */
export function assertOneParty(oauthClient: OAuthClient, { server, resource, scopes }: Authority, signIn: URL): void {
  const { issuer, token_endpoint: endpoint = issuer } = server;
  if (oauthClient.auth.issuer || oauthClient.auth.tokenUrl || new URL(endpoint).origin === signIn.origin) return;
  throw unnamedIssuer(oauthClient, { issuer, resource, scopes }, endpoint);
}

/**
 * MCP has a client refuse an issuer whose metadata is silent on PKCE. Entra ID and Cognito support it and are silent, so
 * an operator who names the issuer, or a client there, vouches for it. The challenge is sent either way.
 */
export function assertPkce(oauthClient: OAuthClient, { server, resource, scopes }: Authority): void {
  const { auth } = oauthClient;
  const methods = server.code_challenge_methods_supported;
  if (methods?.includes("S256") ?? (auth.issuer || auth.clientId || isEntra(server))) return;
  if (methods) {
    throw oauthClient.refusal("the issuer offers no sign-in with PKCE (S256). Use another auth.grant, or auth.bearer.");
  }
  const fix = linesToPaste(oauthClient, { issuer: server.issuer, resource, scopes });
  throw oauthClient.refusal(`the issuer does not say that it supports PKCE (S256). If it does, ${fix}`);
}

function mayShowSecret({ auth, url }: OAuthClient, address: string): boolean {
  return !hasClientSecret(auth) || Boolean(auth.issuer ?? auth.tokenUrl) || new URL(address).origin === url.origin;
}

function unnamedIssuer(oauthClient: OAuthClient, hints: IssuerHints, endpoint = hints.issuer): WaybillError {
  const { clientSecret, privateKey } = oauthClient.auth;
  const secret = clientSecret ? "auth.clientSecret" : privateKey ? "a proof of auth.privateKey" : "the sign-in's code";
  const cause = `only the agent says that ${new URL(endpoint).origin} may be shown ${secret}`;
  return oauthClient.refusal(`${cause}. If you trust it, ${linesToPaste(oauthClient, hints)}`);
}

/** With `issuer` set, the agent's metadata is not read, so the advice also has what else that would have given. */
function linesToPaste(oauthClient: OAuthClient, hints: IssuerHints): string {
  const { auth, name } = oauthClient;
  const { issuer, resource = ownUrlOf(oauthClient), scopes = [] } = hints;
  const lines = [
    ...(auth.scopes || scopes.length === 0 ? [] : [`scopes: [${scopes.map(plain).join(", ")}]`]),
    ...(auth.resource !== undefined || resource === ownUrlOf(oauthClient) ? [] : [`resource: ${plain(resource)}`]),
    `issuer: ${plain(issuer)}`,
  ];
  return `add to the auth of ${name}: ${lines.join(" and ")}`;
}

/** An agent's text in a form that can be pasted into the configuration, and adds nothing else to it. */
function plain(text: string): string {
  return /^\w[\w:/.~%-]*$/.test(text) ? text : JSON.stringify(text).replaceAll("${", () => "$${");
}

function ownUrlOf({ url }: OAuthClient): string {
  return url.origin + (url.pathname === "/" ? "" : url.pathname);
}

async function askAgent(oauthClient: OAuthClient): Promise<IssuerHints> {
  const { url } = oauthClient;
  const challenge = await challengeOf(oauthClient);
  const named = challenge?.resourceMetadata;
  const response = await firstDocument(
    oauthClient.fetch,
    named && URL.canParse(named) ? [named] : [url.origin + RESOURCE_PATH + pathOf(url), url.origin + RESOURCE_PATH],
  );
  const asked = challenge?.scopes.length ? challenge.scopes : undefined;
  // A server of MCP 2025-03-26 has no such metadata, and is its own issuer.
  if (!response) return { issuer: url.origin, scopes: asked, fallback: challenge && defaultEndpoints(oauthClient) };
  const metadata = resourceMetadata.safeParse(await fieldsOf(response)).data;
  if (!metadata) throw oauthClient.refusal("its resource metadata names no issuer. Set auth.issuer.");
  // Otherwise the agent could have us fetch a token that is good at another server (RFC 9728 §7.3).
  const resource = new URL(metadata.resource);
  if (resource.origin !== url.origin || !`${pathOf(url)}/`.startsWith(`${pathOf(resource)}/`)) {
    throw oauthClient.refusal("its metadata is about another resource. Set auth.issuer and auth.resource.");
  }
  const scopes = asked ?? metadata.scopes_supported;
  return { issuer: metadata.authorization_servers[0], resource: metadata.resource, scopes };
}

/** MCP 2025-03-26, *Fallbacks for Servers without Metadata Discovery*. That revision requires PKCE. */
function defaultEndpoints({ auth, isMcp, url: { origin } }: OAuthClient): oauth.AuthorizationServer | undefined {
  if (!isMcp || (auth.grant !== "login" && auth.grant !== "user")) return undefined;
  return {
    issuer: origin,
    authorization_endpoint: `${origin}/authorize`,
    token_endpoint: `${origin}/token`,
    registration_endpoint: `${origin}/register`,
    code_challenge_methods_supported: ["S256"],
  };
}

/** What the agent asks of a request without a token. Many MCP servers refuse a GET before they look for one. */
async function challengeOf(oauthClient: OAuthClient): Promise<Challenge | undefined> {
  const challenge = await knock(oauthClient, { method: "GET" });
  return challenge ?? (oauthClient.isMcp ? knock(oauthClient, MCP_PROBE) : undefined);
}

async function knock(
  { name, url, http }: OAuthClient,
  request: Pick<HttpRequest, "method" | "body"> & Partial<HttpRequest>,
): Promise<Challenge | undefined> {
  const headers = { ...request.headers, "user-agent": USER_AGENT };
  const response = await http({ ...request, url, headers, signal: timeLimit(CHALLENGE_TIMEOUT_MS) }).catch(() => {
    throw new WaybillError("AGENT_UNREACHABLE", `${name} is down: it gives no answer.`, { reason: AGENT_DOWN });
  });
  response.discard();
  return response.status === 401 || response.header("www-authenticate") ? challengeIn(response) : undefined;
}

async function describeIssuer(oauthClient: OAuthClient, hints: IssuerHints): Promise<oauth.AuthorizationServer> {
  const { issuer, fallback } = hints;
  const response = await firstDocument(oauthClient.fetch, Object.values(metadataUrls(issuer)));
  if (!response && fallback) return fallback;
  if (!response) throw oauthClient.refusal("no issuer's metadata was found. Check auth.issuer.");
  const server = issuerMetadata.safeParse(await fieldsOf(response)).data as oauth.AuthorizationServer | undefined;
  if (!server) throw oauthClient.refusal("the issuer's metadata lacks its name or token endpoint. Check auth.issuer.");
  // RFC 8414 §3.3.
  if (new URL(server.issuer).href === new URL(issuer).href) return server;
  if (isAliasOf(issuer, server)) return { ...server, issuer };
  const other = plain(server.issuer.slice(0, 200));
  throw oauthClient.refusal(`the metadata of ${plain(issuer)} is about another issuer, ${other}. Check auth.issuer.`);
}

function pathOf({ pathname }: URL): string {
  return pathname.replace(/\/$/, "");
}
