import { WaybillError } from "../../../protocol/errors.ts";
import type { JsonObject } from "../../../protocol/json.ts";
import type { Config } from "../../config/schema.ts";
import type { OAuthConfig, Rate } from "../../config/sections/access.ts";
import type { BoardRights } from "../../config/sections/board.ts";
import { Grants } from "./grants.ts";
import type { Outside } from "./issuer-keys.ts";
import { KeyTable } from "./key-table.ts";
import { OAuthTokens } from "./oauth.ts";
import { cardScheme, challenge, publicScopes, type RequestAddress } from "./resource.ts";

/** The authenticated party that sent a request. It owns the tasks that it starts. */
export interface Caller {
  name: string;
  admin: boolean;
  grants: Grants;
  /** The prefixes of the blackboard that are open to it. An admin needs none. */
  board?: BoardRights;
  /** The pools into which it may register agents. */
  register?: readonly string[];
  quota?: Quota;
  maxPriority?: number;
  /** What it logged in with, which the boundary keeps from every agent. */
  credential?: string;
  /** Whether the credential is an OAuth access token, which may be exchanged for one that an agent takes. */
  isToken?: boolean;
}

export interface Quota {
  /** Where the configuration sets it, for a refusal to name. */
  setting: string;
  rate?: Rate;
  concurrency?: number;
}

/** Whoever is on this machine. The parentheses keep the name apart from any configured one. */
export const LOCAL_CALLER = "(local)";
/** Whoever followed the link to the console that this process printed. */
export const CONSOLE_CALLER = "(console)";

const LOCAL: Caller = { name: LOCAL_CALLER, admin: true, grants: new Grants(["*"]) };
const ANONYMOUS: Caller = { name: "(anonymous)", admin: false, grants: new Grants(["*"]) };

/** Whether the gateway has one local caller, and so may serve this machine alone. */
export function isLocalOnly({ callers, oauth, anonymous }: Config): boolean {
  return callers === undefined && oauth === undefined && !anonymous;
}

export class Callers {
  /** What a card says about logging in. */
  readonly cardSecurity: JsonObject | undefined;
  readonly #keys = new KeyTable<Caller>();
  readonly #named = new Map<string, Caller>();
  readonly #oauth: OAuthConfig | undefined;
  readonly #tokens: OAuthTokens | undefined;
  /** The callers that `#tokens` has admitted. */
  readonly #bearers: WeakSet<Caller>;
  readonly #keyless: Caller | undefined;
  readonly #hasKeys: boolean;

  /** `sameIssuer` are earlier callers with the same `oauth`, whose tokens stay good. */
  constructor(config: Config, sameIssuer?: Callers) {
    for (const [name, { key, allow, admin, board, register, rate, concurrency, maxPriority }] of Object.entries(
      config.callers ?? {},
    )) {
      const quota = { setting: `callers.${name}`, rate, concurrency };
      const caller = { name, admin, board, register, grants: new Grants(allow), quota, maxPriority };
      this.#keys.add(key, caller);
      this.#named.set(name, caller);
    }
    this.#oauth = config.oauth;
    this.#tokens = sameIssuer ? sameIssuer.#tokens : config.oauth && new OAuthTokens(config.oauth);
    this.#bearers = sameIssuer ? sameIssuer.#bearers : new WeakSet();
    this.#keyless = isLocalOnly(config) ? LOCAL : config.anonymous ? ANONYMOUS : undefined;
    this.#hasKeys = config.callers !== undefined;
    this.cardSecurity = this.#keyless ? undefined : securityOf(config);
  }

  /** Who sent an `Authorization` header. Nobody, if there is none and one is needed. A wrong one is refused. */
  async identify(
    authorization: string | undefined,
    place: RequestAddress,
    outside: Outside,
  ): Promise<Caller | undefined> {
    if (!authorization) return this.#keyless;
    const credential = authorization.replace(/^\S+ +/, "");
    const isBearer = /^bearer /i.test(authorization);
    const known = isBearer ? this.#keys.find(credential) : undefined;
    if (known) return { ...known, credential };
    if (this.#tokens && isBearer) {
      const bearer = await this.#tokens.identify(credential, place, outside);
      this.#bearers.add(bearer);
      return bearer;
    }
    if (this.#tokens) throw this.missingLogin(place);
    if (this.#keyless && !this.#hasKeys) return { ...this.#keyless, credential };
    throw new WaybillError("UNAUTHENTICATED", "The key is not known. Send a caller's key as Authorization: Bearer.");
  }

  /** A configured caller, such as the one that an agent logs in as. */
  named(name: string | undefined): Caller | undefined {
    return name === undefined ? undefined : this.#named.get(name);
  }

  /** A caller that earlier settings admitted, with the rights that it has now. Nobody, if it must log in again. */
  renew(caller: Caller): Caller | undefined {
    const { name, credential, isToken } = caller;
    if (name === CONSOLE_CALLER) return caller;
    if (isToken) return this.#bearers.has(caller) ? caller : undefined;
    const found = (credential && this.#keys.find(credential)) || this.#keyless;
    return found?.name === name ? { ...found, credential } : undefined;
  }

  /** The refusal of a request that needs a caller and has none. */
  missingLogin(place: RequestAddress): WaybillError {
    const oauth = this.#oauth;
    if (!oauth)
      return new WaybillError("UNAUTHENTICATED", "This needs a key. Send a caller's key as Authorization: Bearer.");
    const message = `This needs a login. Send an access token from ${oauth.issuer} as Authorization: Bearer.`;
    return new WaybillError("UNAUTHENTICATED", message, { reason: challenge(oauth, place) });
  }
}

/** Each requirement is enough by itself. */
function securityOf({ callers, oauth }: Config): JsonObject {
  const scopes = oauth ? publicScopes(oauth) : [];
  return {
    securitySchemes: {
      ...(callers && { bearer: { httpAuthSecurityScheme: { scheme: "Bearer" } } }),
      ...(oauth && { oauth: cardScheme(oauth) }),
    },
    securityRequirements: [
      ...(callers ? [{ schemes: { bearer: {} } }] : []),
      ...(oauth ? [{ schemes: { oauth: scopes.length > 0 ? { list: scopes } : {} } }] : []),
    ],
  };
}
