/** What a view reads from the gateway, kept up to date while the tab is visible. */
import { signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../../../../protocol/errors.ts";
import { get, hasStatus } from "./api.ts";
import { lockOut, resumeSession, signedIn } from "./session.ts";

const POLL_MS = 2000;
/** The next poll waits this many times as long as the last took, so that an open tab adds little load. */
const REST_FACTOR = 10;
/** A filter is often still being typed. */
const SETTLE_MS = 150;

const round = signal(0);

/** For each address whose data is on show and could not be renewed, why not. */
export const outdated = signal<ReadonlyMap<string, string>>(new Map());

export interface Resource<Data> {
  data?: Data;
  /** The address that `data` came from. */
  source?: string;
  /** Why there is no data. */
  error?: string;
}

export interface ResourceOptions {
  /** Milliseconds between polls. */
  every?: number;
  timeout?: number;
  /** Whether the data of the last address stays until that of a new one has come. */
  isFiltered?: boolean;
}

/** Has every resource load again now. */
export function refresh(): void {
  round.value++;
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());

export function useResource<Data>(address: string | undefined, options: ResourceOptions = {}): Resource<Data> {
  const { every = POLL_MS, timeout = 120_000, isFiltered = false } = options;
  const [state, setState] = useState<Resource<Data>>({});
  useEffect(() => () => noteOutdated(address, undefined), [address]);
  useEffect(() => {
    if (address === undefined) return undefined;
    const left = new AbortController();
    let hasData = state.source === address && state.data !== undefined;
    const poll = async () => {
      const askedAt = performance.now();
      let wait = POLL_MS;
      try {
        const data = await get<Data>(address, AbortSignal.any([left.signal, AbortSignal.timeout(timeout)]));
        if (left.signal.aborted) return;
        hasData = true;
        setState({ data, source: address });
        noteOutdated(address, undefined);
        wait = Math.max(every, Math.min(timeout, REST_FACTOR * (performance.now() - askedAt)));
      } catch (error) {
        if (left.signal.aborted) return;
        // The first refusal has the reason. The polls after it were sent with no login at all.
        if (hasStatus(error, 401)) return signedIn() ? lockOut(error) : undefined;
        // An admin who has lost that right may still approve calls.
        if (hasStatus(error, 403)) void resumeSession();
        if (hasData) noteOutdated(address, messageOf(error));
        else setState({ error: messageOf(error), source: address });
      }
      if (wait < Infinity) timer = setTimeout(() => document.hidden || poll(), wait);
    };
    let timer = setTimeout(poll, isFiltered && state.source && state.source !== address ? SETTLE_MS : 0);
    return () => {
      left.abort();
      clearTimeout(timer);
    };
  }, [address, round.value, every]);
  return isFiltered || state.source === address ? state : {};
}

function noteOutdated(address = "", why: string | undefined): void {
  const all = new Map(outdated.peek());
  if (all.get(address) === why) return;
  if (why === undefined) all.delete(address);
  else all.set(address, why);
  outdated.value = all;
}
