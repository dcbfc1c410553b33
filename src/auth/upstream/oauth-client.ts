import * as oauth from "oauth4webapi";
import { hasCode, WaybillError } from "../../../protocol/errors.ts";
import { type AgentConfig, urlOf } from "../../config/agents.ts";
import type { Auth } from "../../config/sections/upstream-auth.ts";
import type { Http } from "../../io/http.ts";
import { type Fetch, fetchOver } from "../../io/outbound/fetch.ts";
import { withoutLogin } from "../../io/outbound/url-login.ts";
import { IssuerError } from "./replies.ts";
import { noToken } from "./tokens.ts";

const PASSING_ERRORS = ["server_error", "temporarily_unavailable"];
/** Entra ID sends this as `invalid_grant`. */
const NO_CONSENT = "AADSTS65001";
const REGISTER = "Register a client at the issuer, and set auth.clientId.";
const CONSENT = "Have the user or an admin consent to this client at the issuer.";

/** The fix for each error of RFC 6749, RFC 8707, RFC 7591 and OpenID Connect. */
function fixFor(code: string, { grant, clientId, privateKey, tokenUrl }: Auth): string | undefined {
  const issuer = tokenUrl ? "auth.tokenUrl" : "auth.issuer";
  const invalidGrant = {
    client: "Check auth.clientId, and what the issuer grants that client.",
    exchange: `It does not take the caller's token. Check ${issuer}, and that auth.clientId may exchange that token.`,
    login: "It does not take the sign-in's code. Run the command again.",
    user: "It does not take the sign-in's code. Connect again.",
  };
  const proof = privateKey ? "auth.privateKey and auth.keyId" : "auth.clientSecret and auth.clientAuth";
  const redirect =
    grant === "user"
      ? "Allow the client our URL with /account/connect/AGENT/callback at the issuer."
      : "Set auth.redirectPort, and allow the client http://127.0.0.1:PORT/callback at the issuer.";
  return new Map([
    ["invalid_client", clientId ? `Check auth.clientId, ${proof}.` : REGISTER],
    ["unauthorized_client", "Check auth.clientId, and allow that client this auth.grant at the issuer."],
    ["unsupported_grant_type", "Check that the issuer offers this auth.grant."],
    ["invalid_scope", "Check auth.scopes, and which scopes the issuer allows this client."],
    ["invalid_target", "Check auth.resource and auth.audience. If it takes no resource, set auth.resource: false."],
    ["invalid_grant", grant && invalidGrant[grant]],
    ["invalid_request", `Check ${issuer}, auth.scopes, auth.resource and auth.audience.`],
    ["access_denied", "Check what the issuer grants this user and this client."],
    ["consent_required", CONSENT],
    ["interaction_required", "The user must sign in at the issuer again, and meet its conditions."],
    ["invalid_redirect_uri", clientId ? redirect : REGISTER],
    ["invalid_client_metadata", REGISTER],
  ]).get(code);
}

export interface OAuthClientOptions {
  name: string;
  config: AgentConfig;
  /** For the addresses that the operator configured. */
  http: Http;
  /** For any other address, through the address guard. */
  egress: Http;
}

/** The gateway as one agent's OAuth client: its settings, its HTTP access to issuers, and its error messages. */
export class OAuthClient {
  readonly name: string;
  readonly url: URL;
  readonly isMcp: boolean;
  readonly auth: Auth;
  readonly http: Http;
  readonly fetch: Fetch;

  constructor({ name, config, http, egress }: OAuthClientOptions) {
    this.name = name;
    this.url = withoutLogin(urlOf(config) ?? "");
    this.isMcp = config.mcp !== undefined;
    this.auth = config.auth ?? {};
    this.http = (request) => {
      this.checkScheme(request.url);
      return (this.#isConfigured(request.url) ? http : egress)(request);
    };
    this.fetch = fetchOver(this.http);
  }

  /** Options for every oauth4webapi request. `checkScheme` replaces the library's HTTPS rule. */
  get requestOptions() {
    return { [oauth.customFetch]: this.fetch, [oauth.allowInsecureRequests]: true };
  }

  /** Refuses a URL from metadata that would downgrade from HTTPS. */
  checkScheme(url: URL): void {
    if (url.protocol === "https:" || url.protocol === this.url.protocol || this.#isConfigured(url)) return;
    throw this.refusal("its metadata names an address without HTTPS. Set auth.issuer.");
  }

  refusal(why: string): WaybillError {
    return noToken(`No token for ${this.name}: ${why}`);
  }

  /** Converts any failure to get a token into an error which means that the agent's work has not begun. */
  failure(error: unknown): WaybillError {
    if (hasCode(error, "AGENT_REFUSED", "NOT_CONNECTED")) return error;
    if (hasCode(error, "ADDRESS_REFUSED")) {
      return this.refusal("metadata names a private address. Set auth.issuer, or list the address in egress.allow.");
    }
    if (hasCode(error, "STORE_UNAVAILABLE")) {
      return new WaybillError("AGENT_UNREACHABLE", `No token for ${this.name}: the store is unavailable.`);
    }
    const { status, code = "", detail } = error instanceof IssuerError ? error : unansweredBy(error);
    const fix = detail === NO_CONSENT ? CONSENT : fixFor(code, this.auth);
    if (fix) return this.refusal(`the issuer says ${[code, detail].filter(Boolean).join(", ")}. ${fix}`);
    const where = `Check auth.${this.auth.tokenUrl ? "tokenUrl" : "issuer"}.`;
    const isUnusable =
      error instanceof IssuerError ||
      error instanceof oauth.OperationProcessingError ||
      hasCode(error, "REPLY_TOO_LARGE");
    const isPermanent = !PASSING_ERRORS.includes(code) && (status ? status < 500 && status !== 429 : isUnusable);
    // An unknown error is shown only if it is plain words, since an issuer may echo a secret.
    if (isPermanent && /^[a-z]{2,16}(_[a-z]{2,16}){1,4}$/.test(code)) {
      return this.refusal(`the issuer says ${code}. Look that up in its manual.`);
    }
    const withoutStatus = isPermanent ? "gave a reply that we can't use" : "can't be reached";
    const what = status ? `answered HTTP ${status}` : withoutStatus;
    if (isPermanent) return this.refusal(`the issuer ${what}. ${where}`);
    if (hasCode(error, "AGENT_UNREACHABLE") && error.reason === AGENT_DOWN) return error;
    return new WaybillError("AGENT_UNREACHABLE", `No token for ${this.name}: the issuer ${what}. ${where}`);
  }

  #isConfigured({ origin }: URL): boolean {
    const { issuer, tokenUrl, authorizationUrl } = this.auth;
    return [this.url, issuer, tokenUrl, authorizationUrl].some((url) => url && new URL(url).origin === origin);
  }
}

/** The reason of a failure that is the agent's own, and not its issuer's. */
export const AGENT_DOWN = "AGENT_DOWN";

/** The status with which a request for metadata failed, if it got one. */
function unansweredBy(error: unknown): Partial<IssuerError> {
  return error instanceof Error && error.cause instanceof Response ? { status: error.cause.status } : {};
}
