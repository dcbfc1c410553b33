import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, randomBytes } from "@noble/hashes/utils.js";
import { LRUCache } from "lru-cache";
import { timingSafeEqual, utf8 } from "../../../../protocol/encoding.ts";
import { WaybillError } from "../../../../protocol/errors.ts";
import type { Config } from "../../../config/schema.ts";
import type { DocumentPage } from "../../../io/document-store.ts";
import type { Documents } from "../../../io/documents.ts";
import { collection, keyIn } from "../../../io/documents.ts";
import type { AuthContext, Authenticator } from "../authenticator.ts";
import type { Caller } from "../caller.ts";
import type { Grants } from "../grants.ts";
import { rightsOf } from "../rights.ts";
import { issued, KIND, readIssued } from "./format.ts";
import type { Revocations } from "./revocations.ts";

/** How long a process trusts its copy of a key, and so how exact the time of its last use is. */
const CACHE_MS = 60_000;
const MAX_CACHED = 10_000;
const MAX_KEYS_OF_A_CALLER = 100;
const ID_LENGTH = 48;

/** A key as an admin sees it. */
export interface ApiKey {
  name: string;
  roles: string[];
  allow: string[];
  createdAt: number;
  createdBy: string;
  expiresAt?: number;
  lastUsedAt?: number;
}

/** A key has 192 random bits, so a fast hash is enough. */
type StoredKey = ApiKey & { hash: string };

/** Grouped by the caller's name. */
const API_KEYS = collection<StoredKey>("api-key");

/** The keys that an admin has issued by API. */
export class ApiKeys implements Authenticator {
  /** Whether this store has had any while the process ran. */
  isInUse = false;
  /** Is called when the first one appears. */
  onFirst: (() => void) | undefined;
  readonly #documents: Documents;
  readonly #revocations: Revocations;
  readonly #cache = new LRUCache<string, { id: string; key: StoredKey }>({
    maxSize: MAX_CACHED,
    sizeCalculation: () => 1,
    ttl: CACHE_MS,
    ttlResolution: 0,
  });
  readonly #admitted = new WeakMap<Caller, { id: string; key: ApiKey }>();

  private constructor(documents: Documents, revocations: Revocations) {
    this.#documents = documents;
    this.#revocations = revocations;
  }

  static async open(documents: Documents, revocations: Revocations): Promise<ApiKeys> {
    const keys = new ApiKeys(documents, revocations);
    const sync = async () => {
      if (!keys.isInUse && (await documents.list(API_KEYS, { limit: 1 })).entries.length > 0) keys.#noteUse();
    };
    documents.onChange(API_KEYS, sync);
    await sync();
    return keys;
  }

  /** Returns the key itself, which can't be had again. */
  async create(key: ApiKey): Promise<{ id: string; secret: string }> {
    if ((await this.#documents.group(API_KEYS, key.name)).size >= MAX_KEYS_OF_A_CALLER) {
      throw new WaybillError("LIMIT_REACHED", `${key.name} has ${MAX_KEYS_OF_A_CALLER} keys. Revoke one first.`);
    }
    const id = keyIn(key.name);
    const secret = issued(KIND.apiKey, key.name, id + bytesToHex(randomBytes(24)));
    await this.#documents.put(API_KEYS, id, { ...key, hash: hashOf(secret) });
    if (!this.isInUse) await this.#documents.announce(API_KEYS);
    this.#noteUse();
    return { id, secret };
  }

  async list(page: DocumentPage): Promise<{ keys: (ApiKey & { id: string })[]; next?: string }> {
    const { entries, next } = await this.#documents.list(API_KEYS, page);
    return { keys: entries.map(([id, { hash: _, ...key }]) => ({ id, ...key })), next };
  }

  /** Returns the key, if there was such a one. */
  async revoke(id: string): Promise<ApiKey | undefined> {
    const key = await this.#documents.get(API_KEYS, id);
    if (!key) return undefined;
    await this.#revocations.add(id);
    await this.#documents.take(API_KEYS, id);
    return key;
  }

  /** Whether a caller has a key that still works. */
  async hasCaller(name: string): Promise<boolean> {
    return (await this.#workingKeysOf(name)).length > 0;
  }

  /** What all of a caller's keys grant together. */
  async grantsOf(name: string, config: Config): Promise<Grants> {
    return rightsOf(config, { entries: await this.#workingKeysOf(name) }).grants;
  }

  authenticate(credential: string, { config }: AuthContext): Caller | Promise<Caller> | undefined {
    const id = readIssued(KIND.apiKey, credential)?.rest.slice(0, ID_LENGTH);
    if (id === undefined) return undefined;
    const admit = (found: { id: string; key: ApiKey } | undefined) => {
      const caller = found && this.#callerOf(found, credential, config);
      if (caller) return caller;
      throw new WaybillError("UNAUTHENTICATED", "The key is unknown, expired or revoked. Ask an admin for a new one.");
    };
    const hash = hashOf(credential);
    const cached = this.#cache.get(hash);
    return cached ? admit(cached) : this.#load(id, hash).then(admit);
  }

  renew(caller: Caller, config: Config): Caller | undefined {
    const found = this.#admitted.get(caller);
    return found && this.#callerOf(found, caller.credential, config);
  }

  async #workingKeysOf(name: string): Promise<ApiKey[]> {
    return [...(await this.#documents.group(API_KEYS, name)).values()].filter((key) => !hasExpired(key));
  }

  async #load(id: string, hash: string): Promise<{ id: string; key: ApiKey } | undefined> {
    const key = await this.#documents.get(API_KEYS, id);
    if (!key || !timingSafeEqual(hash, key.hash) || hasExpired(key)) return undefined;
    this.#cache.set(hash, { id, key });
    this.#noteUse();
    // A full disk must not lock a caller out.
    await this.#documents.update(API_KEYS, id, (now) => now && { ...now, lastUsedAt: Date.now() }).catch(() => {});
    return { id, key };
  }

  #callerOf(found: { id: string; key: ApiKey }, credential: string | undefined, config: Config): Caller | undefined {
    const { name, expiresAt } = found.key;
    // A name that the file has taken since is another caller, and may be a peer.
    const isTaken = Object.hasOwn(config.callers ?? {}, name);
    if (isTaken || hasExpired(found.key) || this.#revocations.has(found.id)) return undefined;
    const caller = { ...rightsOf(config, { entries: [found.key] }), name, credential, expiresAt };
    this.#admitted.set(caller, found);
    return caller;
  }

  #noteUse(): void {
    if (this.isInUse) return;
    this.isInUse = true;
    this.onFirst?.();
  }
}

function hashOf(key: string): string {
  return bytesToHex(sha256(utf8(key)));
}

function hasExpired({ expiresAt = Infinity }: ApiKey): boolean {
  return Date.now() >= expiresAt;
}
