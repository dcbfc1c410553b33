import { hasCode, type WaybillError } from "../../../protocol/errors.ts";
import { pause } from "../../../protocol/timers.ts";
import type { Documents } from "../../io/documents.ts";
import { collection, expiringCollection } from "../../io/documents.ts";
import type { Locked, Vault } from "../../io/vault.ts";
import type { Authority } from "./discovery.ts";
import { answerIn, type OAuthClient } from "./oauth-client.ts";
import type { AccessToken } from "./token-cache.ts";
import { type ClientCredentials, type Issued, requestToken } from "./token-request.ts";
import { noToken } from "./tokens.ts";

/** How soon a gateway notices that a login which still works was replaced. */
const REREAD_MS = 5000;
/** The nodes' turns to renew a login. A turn outlasts a token request, and ends by itself if its node dies. */
const TURNS = expiringCollection<{ until: number }>("renewal");
const TURN_MS = 30_000;
const TURN_POLL_MS = 100;

/** What `waybill login` leaves for the gateway. It is good for one agent's URL, and is renewed at one issuer. */
export interface Login extends Issued {
  url: string;
  authority: Authority;
  /** Missing where the configuration names the client. */
  registered: ClientCredentials | undefined;
  clientId: string;
}

/** The logins, by agent. */
export const LOGINS = collection<Locked<Login>>("login");

export interface LoginRecords {
  documents: Documents;
  vault: Vault;
}

/** One agent's login in the vault. */
export class StoredLogin {
  readonly #oauthClient: OAuthClient;
  readonly #documents: Documents;
  readonly #vault: Vault;
  /** A renewal that the store has not taken. The refresh token in the store is spent, and must not be shown again. */
  #unsaved: { spent: string | undefined; login: Login } | undefined;
  /** A refresh token that the issuer no longer takes. */
  #ended: string | undefined;

  constructor(oauthClient: OAuthClient, { documents, vault }: LoginRecords) {
    this.#oauthClient = oauthClient;
    this.#documents = documents;
    this.#vault = vault;
  }

  async save(login: Login): Promise<void> {
    await this.#documents.put(LOGINS, this.#oauthClient.name, await this.#vault.lock(login));
  }

  /** The login's access token, which is renewed if it is due or is the one that the agent `refused`. */
  async lease(refused: string | undefined): Promise<AccessToken> {
    await this.#flush();
    const login = await this.#read();
    if (!login || !this.#fits(login)) throw this.#needed();
    const { token, renewAt, expiresAt } = login.lease;
    const isGood = token !== refused && Date.now() < (login.refreshToken ? renewAt : expiresAt);
    const lease = isGood ? login.lease : await this.#renewInTurn(login);
    if (!lease) return pause(TURN_POLL_MS).then(() => this.lease(refused));
    return { ...lease, renewAt: Math.min(lease.renewAt, Date.now() + REREAD_MS) };
  }

  /**
   * Gives nothing if another node is renewing the login, or has. An issuer that sees a refresh token twice ends the
   * login (RFC 9700 §4.14.2).
   */
  async #renewInTurn(login: Login): Promise<AccessToken | undefined> {
    if (!this.#documents.isShared) return this.#renew(login);
    const { name } = this.#oauthClient;
    const turn = await this.#documents.update(TURNS, name, async (taken) => {
      const isDue = !taken && JSON.stringify(await this.#read()) === JSON.stringify(login);
      return isDue ? { until: Date.now() + TURN_MS } : undefined;
    });
    if (!turn) return undefined;
    try {
      return await this.#renew(login);
    } finally {
      if (!this.#unsaved) await this.#documents.delete(TURNS, name);
    }
  }

  async #renew(login: Login): Promise<AccessToken> {
    const { authority, registered, clientId, refreshToken: spent } = login;
    if (!spent || spent === this.#ended) throw this.#needed();
    const client = registered ?? { ...this.#oauthClient.auth, clientId };
    const request = { authority, client, grantType: "refresh_token", params: { refresh_token: spent } };
    const { lease, refreshToken = spent } = await requestToken(this.#oauthClient, request).catch((error: unknown) => {
      const { code } = answerIn(error);
      const hasEnded = code === "invalid_grant" || (code === "invalid_client" && registered);
      if (!hasEnded) throw error;
      this.#ended = spent;
      throw this.#needed();
    });
    this.#unsaved = { spent, login: { ...login, lease, refreshToken } };
    await this.#flush();
    return lease;
  }

  /** A login that was made during the renewal wins over it. */
  async #flush(): Promise<void> {
    if (!this.#unsaved) return;
    const { spent, login } = this.#unsaved;
    if ((await this.#read())?.refreshToken === spent) await this.save(login);
    this.#unsaved = undefined;
  }

  async #read(): Promise<Login | undefined> {
    const locked = await this.#documents.get(LOGINS, this.#oauthClient.name);
    if (!locked) return undefined;
    return this.#vault.unlock(locked).catch((error: unknown) => {
      throw hasCode(error, "INVALID_CONFIG") ? this.#needed() : error;
    });
  }

  #fits({ url, authority, clientId }: Login): boolean {
    const { auth } = this.#oauthClient;
    const isOurIssuer = !auth.issuer || new URL(auth.issuer).href === new URL(authority.server.issuer).href;
    return url === this.#oauthClient.url.href && isOurIssuer && (auth.clientId ?? clientId) === clientId;
  }

  #needed(): WaybillError {
    const { name } = this.#oauthClient;
    return noToken(`${name} needs a login. Run: waybill login ${name}`);
  }
}
