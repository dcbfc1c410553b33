import { WaybillError } from "../../../../protocol/errors.ts";
import { timerDelay } from "../../../../protocol/timers.ts";
import type { Inquiry } from "../../../agents/agent.ts";
import { announceChanges } from "./changes.ts";
import { LISTS, type List, Subscriber } from "./listener.ts";
import type { Scope } from "./scope.ts";
import { SharedSubscriptions } from "./subscriptions.ts";
import type { ResourceSource } from "./uris.ts";

/**
 * Every listener, under its session's id or one of its own. A listener and each resource that it subscribes to
 * count towards its caller's `limits.subscriptions`; one without a stream is dropped after `limits.sessionIdle`.
 */
export class Subscribers {
  readonly #listeners = new Map<string, Subscriber>();
  readonly #idle = new Map<string, ReturnType<typeof setTimeout>>();
  readonly #used = new Map<string, number>();
  readonly #subscriptions = new SharedSubscriptions();
  #stopAnnouncing: (() => void) | undefined;

  find(id: string): Subscriber | undefined {
    return this.#listeners.get(id);
  }

  /** Opens a listener's stream. `leave` must be called when its reader goes. */
  open(id: string, scope: Scope, lists?: readonly List[]): { changes: AsyncIterable<Inquiry>; leave(): void } {
    const listener = this.#admit(id, scope, lists);
    const changes = listener.open();
    this.touch(id);
    const leave = () => {
      if (listener.stream !== changes) return;
      listener.hangUp();
      this.touch(id);
    };
    return { changes, leave };
  }

  async subscribe(id: string, scope: Scope, uri: string, source: ResourceSource): Promise<void> {
    const { holds } = this.#admit(id, scope);
    let hold = holds.get(uri);
    try {
      if (!hold) {
        this.#take(scope);
        hold = this.#subscriptions.hold(scope, source);
        holds.set(uri, hold);
      }
      await hold.ready;
    } catch (error) {
      if (holds.get(uri) === hold) this.unsubscribe(id, uri);
      throw error;
    } finally {
      this.touch(id);
    }
  }

  unsubscribe(id: string, uri: string): void {
    const listener = this.#listeners.get(id);
    const hold = listener?.holds.get(uri);
    if (!listener || !hold) return;
    listener.holds.delete(uri);
    hold.release();
    this.#giveBack(listener.scope);
    this.touch(id);
  }

  /** Notes a sign of life. A listener with neither a stream nor a subscription is not worth keeping. */
  touch(id: string): void {
    const listener = this.#listeners.get(id);
    clearTimeout(this.#idle.get(id));
    this.#idle.delete(id);
    if (!listener || listener.stream) return;
    if (listener.holds.size === 0) this.drop(id);
    else {
      const { sessionIdle } = listener.scope.services.settings().config.limits;
      const timer = setTimeout(() => this.drop(id), timerDelay(sessionIdle));
      this.#idle.set(id, timer);
    }
  }

  drop(id: string): void {
    const listener = this.#listeners.get(id);
    if (!listener) return;
    this.#listeners.delete(id);
    this.touch(id);
    listener.hangUp();
    for (const hold of listener.holds.values()) hold.release();
    this.#giveBack(listener.scope, listener.holds.size + 1);
    listener.holds.clear();
  }

  close(): void {
    this.#stopAnnouncing?.();
    for (const id of this.#listeners.keys()) this.drop(id);
  }

  #admit(id: string, scope: Scope, lists: readonly List[] = LISTS): Subscriber {
    const known = this.#listeners.get(id);
    if (known) return known;
    this.#take(scope);
    this.#stopAnnouncing ??= announceChanges(scope.services.directory, () => this.#listeners.values());
    const listener = new Subscriber(scope, lists);
    this.#listeners.set(id, listener);
    return listener;
  }

  #take({ caller, services }: Scope): void {
    const most = services.settings().config.limits.subscriptions;
    const used = this.#used.get(caller.name) ?? 0;
    if (used >= most) {
      const message = `The caller has ${most} streams and subscriptions (limits.subscriptions). End one first.`;
      throw new WaybillError("LIMIT_REACHED", message);
    }
    this.#used.set(caller.name, used + 1);
  }

  #giveBack({ caller }: Scope, count = 1): void {
    const used = (this.#used.get(caller.name) ?? 0) - count;
    if (used > 0) this.#used.set(caller.name, used);
    else this.#used.delete(caller.name);
  }
}
