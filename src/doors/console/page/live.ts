import { messageOf } from "../../../../protocol/errors.ts";
import { Refusal } from "./api.ts";
import { type Child, h, patch } from "./dom.ts";
import { alert } from "./widgets.ts";

/** Sent on `window`: something was changed, or the tab came back, so every live region should look again. */
export const STALE = "stale";
/** Sent on `window`, with the reason: the key no longer opens the admin API. */
export const LOCKED = "locked";

export interface LiveOptions<Data> {
  load(): Promise<Data>;
  render(data: Data): Child;
  signal: AbortSignal;
  /** Milliseconds until the next look. */
  pace?(data: Data): number;
}

const PACE_MS = 2000;
/** After a slow answer it waits this many times as long, so that an open tab is never much of the load. */
const REST = { factor: 20, mostMs: 10_000 };

/** A region that keeps itself up to date while the tab is in sight. Through an outage it shows what it last knew. */
export function live<Data>({ load, render, signal, pace }: LiveOptions<Data>): HTMLElement {
  const notice = h("div");
  const content = h("div", { class: "stack" }, h("p", { class: "loading", role: "status" }, "Loading…"));
  const follow = async () => {
    let hasLoaded = false;
    while (!signal.aborted) {
      const round = new AbortController();
      const stale = new Promise((resolve) => window.addEventListener(STALE, resolve, { signal: round.signal }));
      let wait = PACE_MS;
      try {
        const askedAt = performance.now();
        const data = await load();
        const rest = Math.min(REST.mostMs, REST.factor * (performance.now() - askedAt));
        patch(content, render(data));
        patch(notice, []);
        hasLoaded = true;
        wait = Math.max(pace?.(data) ?? wait, rest);
      } catch (error) {
        if (!signal.aborted && isLockedOut(error)) dispatchEvent(new CustomEvent(LOCKED, { detail: error.message }));
        patch(notice, alert(messageOf(error), hasLoaded && " What you see may be out of date."));
        if (!hasLoaded) patch(content, []);
      }
      await Promise.race([stale, new Promise((resolve) => setTimeout(resolve, wait))]);
      if (document.hidden) await stale;
      round.abort();
    }
  };
  void follow();
  return h("div", { class: "live" }, notice, content);
}

export function isLockedOut(error: unknown): error is Refusal {
  return error instanceof Refusal && (error.status === 401 || error.status === 403);
}
