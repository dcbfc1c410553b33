/** The port for gateways that share one store. The store decides everything, so there is no leader and no vote. */

import { messageOf } from "../../protocol/errors.ts";
import { withTimeout } from "../../protocol/timers.ts";
import type { Log } from "./log.ts";
import type { Vault } from "./vault.ts";

/** How long a broadcast waits for a node that is slow. */
const BROADCAST_WAIT_MS = 1000;

/** The name of a command, with the types of its JSON. */
export interface Command<Body, Reply = void> {
  readonly name: string;
  /** Never set. It carries the types of the body and the reply. */
  readonly types?: (body: Body) => Reply;
}

export interface JoinOptions {
  /** How long this node may be silent before the others take it for dead, in milliseconds. */
  lease: number;
  /** Locks every command and reply, so that no row holds a secret. */
  vault: Vault;
  log: Log;
}

/** What one heartbeat found. */
export interface Heartbeat {
  /** The nodes that were alive at the beat before, and are no longer. */
  gone: string[];
  /** This node's lease had run out, so it may have lost tasks and missed commands. */
  hadLapsed: boolean;
}

export interface Cluster {
  /** This process, and the `holder` of its tasks. */
  readonly node: string;
  /** Who was alive at the latest heartbeat, this node included. */
  readonly nodes: readonly string[];
  /** Whether no other node can have taken this one for dead. It reads the clock, so it holds after a pause too. */
  readonly holdsLease: boolean;
  /** Whether the latest heartbeat reached the store, and no other is overdue. */
  readonly isConnected: boolean;

  join(joining: JoinOptions): Promise<void>;
  /** Tells the others that all this node held is theirs. */
  leave(): Promise<void>;
  /** Asks the store about a node that is not in `nodes`. */
  isAlive(node: string): Promise<boolean>;
  /** Calls the listener at each heartbeat, about ten times a lease, until the returned function is called. */
  onBeat(listener: (beat: Heartbeat) => void): () => void;

  /** Sets the one handler of a command. Handlers begin in the order of sending, and may overlap. */
  handle<Body, Reply>(
    command: Command<Body, Reply>,
    handler: (body: Body, from: string) => Promise<Reply> | Reply,
  ): void;
  /**
   * Has one node carry out a command, at most once, and returns its reply or throws its `WaybillError`. If that node
   * dies first, or is silent for two leases, it throws `STORE_UNAVAILABLE` with the reason `NODE_GONE` or `NO_REPLY`,
   * and the command may or may not have been carried out.
   */
  ask<Body, Reply>(node: string, command: Command<Body, Reply>, body: Body): Promise<Reply>;

  /** Tells every node, this one too, that something stored has changed. A hint may be lost, so also check each beat. */
  hint(topic: string): void;
  onHint(topic: string, listener: () => void): () => void;
}

/** Has every other node carry out a command. It never rejects, and waits for a slow node for a second at most. */
export async function broadcast<Body>(
  { cluster, log }: { cluster: Cluster; log: Log },
  command: Command<Body>,
  body: Body,
): Promise<void> {
  const ask = (node: string) =>
    cluster.ask(node, command, body).catch((error: unknown) => {
      log("debug", `A node missed ${command.name}: ${messageOf(error)}`, { node });
    });
  const others = cluster.nodes.filter((node) => node !== cluster.node);
  await withTimeout(Promise.all(others.map(ask)), BROADCAST_WAIT_MS, () => {});
}
