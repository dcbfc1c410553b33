/** The secrets that were taken from replies. Each waits in the vault, to go back only where it came from. */

import { LRUCache } from "lru-cache";
import type { Vault } from "../keys/vault.ts";
import type { Deposit, DepositRow, DepositStore } from "./deposit-store.ts";
import { marker } from "./markers.ts";
import { type Mention, markersIn } from "./mentions.ts";
import type { CredentialNames } from "./names.ts";
import { isRefOf, refOf } from "./refs.ts";
import { spellingsOf } from "./spelling.ts";
import type { Replace } from "./text/finder.ts";
import { KNOWN_SECRET } from "./text/known.ts";

/** Of one stream of replies. Further secrets get markers that can't come back, so a write of them is refused. */
const MOST_DEPOSITS = 100_000;
/** How many of the secrets that went back to an agent for a caller are looked for in its replies. */
const MOST_RESTORED = { secrets: 256, characters: 65_536 };
const MOST_REMEMBERED = 20_000;
const ROWS_IN_A_COMMIT = 500;
/** The rule of a marker that an agent wrote itself, such as another gateway's. It goes back as it is. */
const LITERAL = "";

/** The two between whom a secret may pass. */
export interface Parties {
  owner: string;
  /** The agent that acts for the owner under a login of its own. */
  delegator?: string;
  agent: string;
  /** Tells the agent from another that has had its name. */
  address: string;
}

/** A deposit, as a marker in a request has found it. */
export interface Withdrawal extends Deposit {
  row: DepositRow;
  isLiteral: boolean;
}

/** What one stream of replies leaves in the vault. */
export interface Depositor {
  mark: Replace;
  /** Notes the markers that the agent itself has written in a cleared reply. */
  noteMarkers(reply: unknown): void;
  /** The secrets that have gone back to the agent. It may show them where no rule would find them. */
  restored(): readonly string[];
  /** Resolves once `restored` is up to date. Gives nothing if it is. */
  load(): Promise<void> | undefined;
  /** Resolves once every marker so far can come back. Gives nothing if there is no new one. */
  commit(): Promise<void> | undefined;
}

export interface DepositsOptions {
  store: DepositStore;
  /** Whether other nodes write to the store too. */
  isShared: boolean;
  vault: Vault;
  names(): CredentialNames;
  retention(): number;
  /** Hears that rows were stored, which must be deleted in time. */
  stored(at: number): void;
}

/** The rules of a scope's restored secrets, by their values. */
type Restored = ReadonlyMap<string, string>;

export class Deposits {
  readonly #options: DepositsOptions;
  readonly #restored = new LRUCache<string, Restored>({
    maxSize: MOST_REMEMBERED,
    sizeCalculation: ({ size }) => size + 1,
  });
  /** Spares a shared store's every call the unlocking. */
  readonly #unlocked = new LRUCache<string, Deposit>({ max: MOST_REMEMBERED });

  constructor(options: DepositsOptions) {
    this.#options = options;
  }

  /** `isEcho` says whether a marker was in the request, and so is not the agent's own. */
  depositor(parties: Parties, isEcho: (marker: string) => boolean): Depositor {
    const { names, isShared } = this.#options;
    const isOurs = (ref: string | undefined) => this.#isOurs(ref);
    const scope = scopeOf(parties);
    const refs = new Set<string>();
    const pending = new Map<string, Deposit>();
    const deposit = (secret: Omit<Deposit, "scope">) => {
      const ref = this.#refOf({ scope, ...secret });
      if (refs.has(ref) || refs.size >= MOST_DEPOSITS) return ref;
      refs.add(ref);
      pending.set(ref, { scope, ...secret });
      return ref;
    };
    let loaded = isShared ? undefined : this.#restored.get(scope);
    const restored = () => this.#restored.get(scope) ?? loaded;
    const load = async () => {
      loaded = await this.#load(scope);
    };
    return {
      mark({ value, quote, syntax, ...secret }) {
        const rule = (secret.rule === KNOWN_SECRET && restored()?.get(value)) || secret.rule;
        return marker(rule, deposit({ value, rule, quote, syntax }));
      },
      noteMarkers(reply) {
        for (const { text: value, ref, standsForSecret } of markersIn(reply, names())) {
          if (!standsForSecret || refs.has(ref ?? "") || isOurs(ref) || isEcho(value)) continue;
          deposit({ value, rule: LITERAL });
        }
      },
      restored: () => [...(restored()?.keys() ?? [])],
      load: () => (loaded ? undefined : load()),
      commit: () => (pending.size === 0 ? undefined : this.#commit(parties, pending)),
    };
  }

  /** Whether this gateway made a REF, for whomever and however long ago. */
  #isOurs(ref: string | undefined): boolean {
    return ref !== undefined && this.#options.vault.keys.some((key) => isRefOf(key, ref));
  }

  /** What some markers stand for between two parties, by the markers' texts. */
  async find(parties: Parties, mentions: readonly Mention[]): Promise<Map<string, Withdrawal>> {
    const { store, vault } = this.#options;
    const scope = scopeOf(parties);
    const found = new Map<string, Withdrawal>();
    const look = async (refs: [ref: string, text: string][], isLiteral: boolean) => {
      const rows = await store.get(parties.owner, [...new Set(refs.map(([ref]) => ref))], this.#cutoff());
      const opened = await Promise.all(
        rows.map(async (row) => [row.ref, { row, deposit: await this.#unlock(row) }] as const),
      );
      const byRef = new Map(opened);
      for (const [ref, text] of refs) {
        const { row, deposit } = byRef.get(ref) ?? {};
        if (row && deposit?.scope === scope) found.set(text, { ...deposit, row, isLiteral });
      }
    };
    const distinct = [...new Map(mentions.map((mention) => [mention.text, mention])).values()];
    await look(
      distinct.flatMap(({ ref, text }) => (ref === undefined ? [] : [[ref, text]])),
      false,
    );
    const literals = distinct
      .filter(({ text }) => !found.has(text))
      .flatMap(({ text: value }) =>
        vault.keys.map((key): [string, string] => [this.#refOf({ scope, value, rule: LITERAL }, key), value]),
      );
    await look(literals, true);
    return found;
  }

  /** Keeps secrets that go back to their agent for longer. Its replies are searched for the `exposed` from now on. */
  async withdraw(parties: Parties, all: readonly Withdrawal[], exposed: readonly Withdrawal[]): Promise<void> {
    const rowsOf = (withdrawals: readonly Withdrawal[]) => withdrawals.map(({ row }) => row);
    const isExposed = new Set(exposed);
    await Promise.all([
      this.#put(parties, rowsOf(all.filter((one) => !isExposed.has(one))), false),
      this.#put(parties, rowsOf(exposed), true),
    ]);
    if (exposed.length > 0) await this.#load(scopeOf(parties));
  }

  /** The agents that some markers came from, for an owner. */
  async sources(owner: string, mentions: readonly Mention[]): Promise<string[]> {
    const refs = new Set(mentions.flatMap(({ ref }) => ref ?? []));
    return (await this.#options.store.get(owner, [...refs], this.#cutoff())).map(({ agent }) => agent);
  }

  async #commit(parties: Parties, pending: Map<string, Deposit>): Promise<void> {
    const { vault } = this.#options;
    const all = [...pending];
    for (let start = 0; start < all.length; start += ROWS_IN_A_COMMIT) {
      const some = all.slice(start, start + ROWS_IN_A_COMMIT);
      const rowOf = async ([ref, deposit]: [string, Deposit]) => ({
        ref,
        scope: deposit.scope,
        agent: parties.agent,
        body: await vault.lock(deposit),
      });
      await this.#put(parties, await Promise.all(some.map(rowOf)), false);
      for (const [ref] of some) pending.delete(ref);
    }
  }

  async #put({ owner }: Parties, rows: readonly DepositRow[], restored: boolean): Promise<void> {
    const { store, stored } = this.#options;
    for (let start = 0; start < rows.length; start += ROWS_IN_A_COMMIT) {
      const at = Date.now();
      await store.put(owner, rows.slice(start, start + ROWS_IN_A_COMMIT), { at, restored });
      stored(at);
    }
  }

  async #load(scope: string): Promise<Restored> {
    const rows = await this.#options.store.restored(scope, this.#cutoff(), MOST_RESTORED.secrets);
    const deposits = await Promise.all(rows.map((row) => this.#unlock(row)));
    // Of two loads that overlap, the one that ends last may have read first.
    const earlier = [...(this.#restored.get(scope) ?? [])];
    const latest = deposits.flatMap((deposit) =>
      deposit ? spellingsOf(deposit).map((value) => [value, deposit.rule] as const) : [],
    );
    let room = MOST_RESTORED.characters;
    const fits = ([value]: [string, string]) => {
      room -= Math.min(value.length, MOST_RESTORED.characters / 4);
      return room >= 0;
    };
    const kept = [...new Map([...latest, ...earlier])].slice(0, MOST_RESTORED.secrets).filter(fits);
    // In a fixed order, so that the same secrets find the same scanner again.
    const restored = new Map(kept.sort(([a], [b]) => (a < b ? -1 : 1)));
    this.#restored.set(scope, restored);
    return restored;
  }

  /** A row that was locked under a key which is gone is as good as expired. */
  async #unlock({ body }: DepositRow): Promise<Deposit | undefined> {
    const deposit = this.#unlocked.get(body) ?? (await this.#options.vault.unlock(body).catch(() => undefined));
    if (deposit && body.length < 1024) this.#unlocked.set(body, deposit);
    return deposit;
  }

  #refOf({ scope, value, quote, syntax, rule }: Deposit, key = this.#options.vault.keys[0]): string {
    return refOf(key, [scope, value, quote, syntax, rule === LITERAL]);
  }

  #cutoff(): number {
    return Date.now() - this.#options.retention();
  }
}

function scopeOf({ owner, delegator, agent, address }: Parties): string {
  return JSON.stringify([owner, delegator, agent, address]);
}
