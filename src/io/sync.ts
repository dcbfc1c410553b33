import { messageOf } from "../../protocol/errors.ts";
import type { Store } from "../tasks/store.ts";
import type { Cluster, Command } from "./cluster.ts";
import type { Ledgers } from "./documents.ts";
import type { Log } from "./log.ts";

/** How long a change waits for a node that is slow to take it up. */
const PATIENCE_MS = 1000;
const SWEEP_MS = 60_000;

interface Follower {
  sync(): Promise<void>;
  /** The revision that it has taken up, if any. */
  revision?: string;
}

/** What nodes share beside their tasks, and how each hears that another has changed it. */
export class Commons {
  readonly cluster: Cluster;
  readonly ledgers: Ledgers;
  readonly #log: Log;
  readonly #followers = new Map<string, Follower>();
  readonly #chores: (() => Promise<void>)[] = [() => this.ledgers.sweep(Date.now())];
  readonly #stop: () => void;
  #looking: Promise<void> | undefined;
  #sweptAt = Date.now();

  /** Nothing, for a store that no other node has. */
  static of({ cluster, ledgers }: Store, log: Log): Commons | undefined {
    return cluster && ledgers && new Commons(cluster, ledgers, log);
  }

  private constructor(cluster: Cluster, ledgers: Ledgers, log: Log) {
    this.cluster = cluster;
    this.ledgers = ledgers;
    this.#log = log;
    this.#stop = cluster.onBeat(() => {
      this.#looking ??= this.#look()
        .catch((error: unknown) => log("debug", `Could not follow the other nodes: ${messageOf(error)}`))
        .finally(() => (this.#looking = undefined));
    });
  }

  /** Calls `sync` when a ledger is published, and at the next heartbeat after any revision of it. */
  follow(ledger: string, sync: () => Promise<void>): void {
    this.#followers.set(ledger, { sync });
    this.cluster.handle(syncOf(ledger), sync);
  }

  /** Resolves once the other nodes have taken up a ledger's revision, as `announce` does. */
  publish(ledger: string): Promise<void> {
    return this.announce(syncOf(ledger), null);
  }

  /** Has every other node carry out a command. It never fails, and waits for a slow node for a second at most. */
  async announce<Body>(command: Command<Body>, body: Body): Promise<void> {
    const { cluster } = this;
    const ask = (node: string) =>
      cluster.ask(node, command, body).catch((error: unknown) => {
        this.#log("debug", `A node missed ${command.name}: ${messageOf(error)}`, { node });
      });
    await new Promise((resolve) => {
      const timer = setTimeout(resolve, PATIENCE_MS);
      void Promise.all(cluster.nodes.filter((node) => node !== cluster.node).map(ask))
        .then(resolve)
        .finally(() => clearTimeout(timer));
    });
  }

  /** Adds to what is tidied up once a minute. */
  tidy(chore: () => Promise<void>): void {
    this.#chores.push(chore);
  }

  async close(): Promise<void> {
    this.#stop();
    await this.#looking;
  }

  async #look(): Promise<void> {
    const revisions = await this.ledgers.revisions([...this.#followers.keys()]);
    for (const [ledger, follower] of this.#followers) {
      const revision = revisions.get(ledger);
      if (revision !== follower.revision) await follower.sync();
      follower.revision = revision;
    }
    if (Date.now() - this.#sweptAt < SWEEP_MS) return;
    this.#sweptAt = Date.now();
    for (const chore of this.#chores) await chore();
  }
}

function syncOf(ledger: string): Command<null> {
  return { name: `sync/${ledger}` };
}
