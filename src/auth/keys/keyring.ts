import type { JSONWebKeySet, JWK } from "jose";
import { messageOf } from "../../../protocol/errors.ts";
import { collection, type Documents } from "../../io/documents.ts";
import type { Log } from "../../io/log.ts";
import { generateVaultKey, keyList, Vault } from "../../io/vault.ts";
import {
  type CreateSign,
  generateSigningKey,
  importSigningKey,
  type SigningAlgorithm,
  type SigningKey,
} from "./signing-key.ts";

/** How long receivers may cache the JWKS, and so how long a key is published before it signs. */
export const JWKS_CACHE_MS = 60_000;
const POLL_MS = 1000;
/** The public half of every key that has signed from a store, by its id. */
export const PUBLIC_KEYS = collection<JWK>("public-key", { isWatched: true });

/** The gateway's secrets, under their environment variables' names. Each is a list whose first key is active. */
export interface Keys {
  /** The later keys are published, so that receivers know them before they sign. */
  WAYBILL_SIGNING_KEY: string;
  /** The later keys only decrypt. */
  WAYBILL_VAULT_KEY: string;
}

export interface FollowOptions {
  read(): Promise<Keys | undefined>;
  /** Called with each new key before it is used. */
  learn(secret: string): void;
  log: Log;
}

export async function generateKeys(alg: SigningAlgorithm = "EdDSA"): Promise<Keys> {
  return { WAYBILL_SIGNING_KEY: await generateSigningKey(alg), WAYBILL_VAULT_KEY: generateVaultKey() };
}

export function secretsOf(keys: Keys): string[] {
  return [...keyList(keys.WAYBILL_SIGNING_KEY), ...keyList(keys.WAYBILL_VAULT_KEY)];
}

export async function openKeyring(keys: Keys, documents: Documents, createSign?: CreateSign): Promise<Keyring> {
  const listed = await importAll(keys, createSign);
  const [{ kid, publicJwk }] = listed;
  const used = await documents.all(PUBLIC_KEYS);
  if (!used.has(kid)) await documents.put(PUBLIC_KEYS, kid, publicJwk);
  return new Keyring({ keys, listed, documents, used: used.set(kid, publicJwk), createSign });
}

type SigningKeys = [SigningKey, ...SigningKey[]];

interface KeyringState {
  keys: Keys;
  listed: SigningKeys;
  documents: Documents;
  used: Map<string, JWK>;
  createSign: CreateSign | undefined;
}

/** The keys of a running gateway. Read `signer` and `jwks` at each use, since a rotation replaces them. */
export class Keyring {
  signer: SigningKey;
  readonly vault: Vault;
  readonly #state: KeyringState;
  /** When each listed key will have reached every receiver's JWKS cache. */
  #usableAt: Map<string, number>;

  constructor(state: KeyringState) {
    this.#state = state;
    [this.signer] = state.listed;
    this.vault = new Vault(state.keys.WAYBILL_VAULT_KEY);
    this.#usableAt = new Map(state.listed.map(({ kid }) => [kid, 0]));
    // Other nodes may sign with keys that this one has not been given.
    state.documents.onChange(PUBLIC_KEYS, async () => {
      for (const [kid, key] of await state.documents.all(PUBLIC_KEYS)) state.used.set(kid, key);
    });
  }

  /** The key that signs, those that will, and all that have, so that old trails still verify. */
  get jwks(): JSONWebKeySet {
    const { listed, used } = this.#state;
    const live = [this.signer, ...listed].map(({ kid, publicJwk }) => [kid, publicJwk] as const);
    return { keys: [...new Map([...live, ...used]).values()] };
  }

  /** Applies keys that may have been rotated. A key that is new to the JWKS signs only once caches have it. */
  async adopt(keys: Keys, now = Date.now()): Promise<void> {
    const state = this.#state;
    if (keys.WAYBILL_SIGNING_KEY !== state.keys.WAYBILL_SIGNING_KEY) {
      state.listed = await importAll(keys, state.createSign);
      this.#usableAt = new Map(state.listed.map(({ kid }) => [kid, this.#usableAt.get(kid) ?? now + JWKS_CACHE_MS]));
    }
    if (keys.WAYBILL_VAULT_KEY !== state.keys.WAYBILL_VAULT_KEY) this.vault.rekey(keys.WAYBILL_VAULT_KEY);
    state.keys = keys;

    const [first] = state.listed;
    if (first.kid === this.signer.kid || now < (this.#usableAt.get(first.kid) ?? 0)) return;
    await state.documents.put(PUBLIC_KEYS, first.kid, first.publicJwk);
    state.used.set(first.kid, first.publicJwk);
    this.signer = first;
  }

  /** Polls for changed keys, until the returned function is called. */
  follow({ read, learn, log }: FollowOptions): () => Promise<void> {
    const known = new Set(secretsOf(this.#state.keys));
    let problem: string | undefined;
    let polling: Promise<void> | undefined;
    const poll = async () => {
      try {
        const keys = await read();
        if (!keys) return;
        for (const secret of secretsOf(keys)) if (!known.has(secret)) learn(secret);
        for (const secret of secretsOf(keys)) known.add(secret);
        const before = this.signer;
        await this.adopt(keys);
        if (this.signer !== before) log("info", "A new key signs.", { kid: this.signer.kid });
        problem = undefined;
      } catch (error) {
        if (problem !== messageOf(error)) log("warn", `The keys stay as they are: ${messageOf(error)}`);
        problem = messageOf(error);
      }
    };
    const timer = setInterval(() => {
      polling ??= poll().finally(() => (polling = undefined));
    }, POLL_MS);
    return async () => {
      clearInterval(timer);
      await polling;
    };
  }
}

function importAll(keys: Keys, createSign: CreateSign | undefined): Promise<SigningKeys> {
  const [first, ...others] = keyList(keys.WAYBILL_SIGNING_KEY);
  return Promise.all([importSigningKey(first, createSign), ...others.map((key) => importSigningKey(key, createSign))]);
}
