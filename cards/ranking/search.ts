/** Ranks offers for a text. A ranker is built when it is first needed, and serves every gateway of the process. */
import { LRUCache } from "lru-cache";
import { sleep } from "../../protocol/timers.ts";
import type { Offer } from "../catalog.ts";
import { buildRanker, type Descriptions, digestOf, type Match, type Ranker } from "./ranker.ts";
import { buildIndex, indexDigestOf, type ToolIndex } from "./tool-index.ts";

const MAX_BYTES = 128 * 2 ** 20;
/** What the smallest ranker, and one that is still being built, count as. */
const MIN_BYTES = { built: 2 ** 16, unfinished: 2 ** 20 };
/** A ranker takes several times its size while it is built. */
const MAX_BUILDING = 2;
/** A job yields to other work this often. Steps are counted too, since the clock on Workers stops while code runs. */
const SLICE = { ms: 10, steps: 500 };

/** Work that is done a slice at a time. It has no owner, so it goes on if the gateway that began it is gone. */
class Job<Result> {
  result: Result | undefined;
  #steps: Generator<void, Result> | undefined;
  #slices = 0;

  constructor(steps: Generator<void, Result>) {
    this.#steps = steps;
  }

  async finish(): Promise<Result> {
    // Of several who wait, only the one who did the last slice does the next, so other work gets its turns.
    for (let seen = 0; this.result === undefined; ) {
      const works = seen === this.#slices;
      if (works) this.#advance();
      seen = this.#slices;
      if (this.result === undefined) await sleep(works ? 0 : SLICE.ms);
    }
    return this.result;
  }

  finishNow(): Result {
    while (this.result === undefined) this.#advance();
    return this.result;
  }

  #advance(): void {
    const until = Date.now() + SLICE.ms;
    this.#slices++;
    for (let count = 0; this.#steps && count < SLICE.steps && Date.now() < until; count++) {
      const step = this.#steps.next();
      if (!step.done) continue;
      // A generator that has thrown is done, and has no result.
      if (step.value === undefined) throw new Error("The ranker could not be built.");
      this.result = step.value;
      this.#steps = undefined;
    }
  }
}

/** A ranker, or an index of tools. */
type Built = Pick<Ranker, "bytes">;

/** By their kind and the digest of what they learn from. */
let rankers = cacheOf(MAX_BYTES);
/** The oldest comes first. */
const building = new Set<Job<Built>>();
/** A list of offers never changes, and neither do the descriptions of its agents. */
const digests = {
  withAgents: new WeakMap<object, Job<string>>(),
  alone: new WeakMap<object, Job<string>>(),
  index: new WeakMap<object, Job<string>>(),
};

/** Sets how much memory the rankers of this process may keep. The least recently used are built again when needed. */
export function limitRankers(bytes: number): void {
  if (bytes !== rankers.maxSize) rankers = cacheOf(bytes);
}

function cacheOf(maxSize: number): LRUCache<string, Job<Built>> {
  return new LRUCache({
    maxSize,
    // One that is too large by itself is kept alone.
    sizeCalculation: ({ result }) =>
      Math.min(maxSize, result ? Math.max(MIN_BYTES.built, result.bytes) : MIN_BYTES.unfinished),
  });
}

function digestJob(kind: keyof typeof digests, offers: readonly Offer[], steps: Generator<void, string>): Job<string> {
  const job = digests[kind].get(offers) ?? new Job(steps);
  digests[kind].set(offers, job);
  return job;
}

function buildJob<Result extends Built>(key: string, steps: Generator<void, Result>): Job<Result> {
  // A key begins with its kind, so it always has the same type of result.
  return (rankers.get(key) as Job<Result> | undefined) ?? keep(key, new Job(steps));
}

function keep<Result extends Built>(key: string, job: Job<Result>): Job<Result> {
  // The cache measures only a value that it doesn't have.
  rankers.delete(key);
  rankers.set(key, job);
  return job;
}

/** Whoever must wait helps with the oldest build, since the gateway that began it may be gone. */
async function buildInTurn<Result extends Built>(job: Job<Result>): Promise<Result> {
  for (const oldest of building) {
    if (building.size < MAX_BUILDING || building.has(job)) break;
    await oldest.finish().catch(() => {});
    building.delete(oldest);
  }
  building.add(job);
  return job.finish().finally(() => building.delete(job));
}

async function built<Result extends Built>(key: string, steps: Generator<void, Result>): Promise<Result> {
  const job = buildJob(key, steps);
  const result = job.result ?? (await buildInTurn(job));
  keep(key, job);
  return result;
}

/** Returns the offers that match a text at all, best first. Pass `describe` when choosing between agents. */
export async function search(offers: readonly Offer[], text: string, describe?: Descriptions): Promise<Match[]> {
  const digest = await digestJob(describe ? "withAgents" : "alone", offers, digestOf(offers, describe)).finish();
  return (await built(`ranker ${digest}`, buildRanker(offers, describe))).rank(offers, text);
}

/** A synchronous `search`, for the offers of one agent. */
export function searchNow(offers: readonly Offer[], text: string): Match[] {
  const key = `ranker ${digestJob("alone", offers, digestOf(offers)).finishNow()}`;
  const job = buildJob(key, buildRanker(offers));
  const ranker = job.finishNow();
  keep(key, job);
  return ranker.rank(offers, text);
}

/** The index of some tools. It is found at once for a list that has been here before. */
export async function toolIndexOf(offers: readonly Offer[]): Promise<ToolIndex> {
  const digest = await digestJob("index", offers, indexDigestOf(offers)).finish();
  return built(`index ${digest}`, buildIndex(offers));
}
