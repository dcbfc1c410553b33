import { sha256 } from "../../protocol/encoding.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { Config } from "../config/schema.ts";
import { Grants } from "./grants.ts";

/** The authenticated party that sent a request. It owns the tasks that it starts. */
export interface Caller {
  name: string;
  admin: boolean;
  grants: Grants;
  /** What it logged in with, which the boundary keeps from every agent. */
  credential?: string;
  /** Whether the credential is an OAuth access token, which may be exchanged for one that an agent takes. */
  isToken?: boolean;
}

/** Whoever is on this machine. The parentheses keep the name apart from any configured one. */
export const LOCAL_CALLER = "(local)";

const LOCAL: Caller = { name: LOCAL_CALLER, admin: true, grants: new Grants(["*"]) };
const ANONYMOUS: Caller = { name: "(anonymous)", admin: false, grants: new Grants(["*"]) };

/** Whether the gateway has one local caller, and so may serve this machine alone. */
export function isLocalOnly({ callers, anonymous }: Config): boolean {
  return callers === undefined && !anonymous;
}

export class Callers {
  /** By the digest of each key: the time that a look-up takes then says nothing about a key. */
  readonly #byDigest: Promise<Map<string, Caller>>;
  readonly #keyless: Caller | undefined;
  readonly #hasKeys: boolean;

  constructor(config: Config) {
    const entries = Object.entries(config.callers ?? {}).map(
      async ([name, { key, allow, admin }]) => [await sha256(key), { name, admin, grants: new Grants(allow) }] as const,
    );
    this.#byDigest = Promise.all(entries).then((pairs) => new Map(pairs));
    this.#keyless = isLocalOnly(config) ? LOCAL : config.anonymous ? ANONYMOUS : undefined;
    this.#hasKeys = config.callers !== undefined;
  }

  /** Who sent an `Authorization` header. Nobody, if there is none and one is needed. A wrong key is refused. */
  async identify(authorization: string | undefined): Promise<Caller | undefined> {
    if (!authorization) return this.#keyless;
    const credential = authorization.replace(/^\S+ +/, "");
    const known = /^bearer /i.test(authorization) ? (await this.#byDigest).get(await sha256(credential)) : undefined;
    const caller = this.#hasKeys ? known : this.#keyless;
    if (caller) return { ...caller, credential };
    throw new WaybillError("UNAUTHENTICATED", "The key is not known. Send a caller's key as Authorization: Bearer.");
  }

  /** What a card says about logging in. */
  get cardSecurity(): JsonObject | undefined {
    if (this.#keyless) return undefined;
    return {
      securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: "Bearer" } } },
      securityRequirements: [{ schemes: { bearer: {} } }],
    };
  }
}
