import { MetricCounts, type Series } from "../../../src/reporting/telemetry/metrics.ts";
import type { SharedMetrics } from "../../../src/reporting/telemetry/telemetry.ts";
import { SHARDS, shardName, stubOf } from "../objects.ts";
import type { ObjectNamespace, ObjectStorage } from "../runtime.ts";

const KEY = "tally";
/** An idle object is unloaded, but not while a timer is pending. */
const SAVE_AFTER_MS = 5000;

export interface TallyHolder {
  counted(): Promise<Series[]>;
}

/** A shard's counters. They are stored, or the sum over all shards would fall whenever one was unloaded. */
export class ShardTally implements SharedMetrics {
  readonly own: MetricCounts;
  readonly #place: { shard: number; namespace: ObjectNamespace };
  readonly #kv: ObjectStorage["kv"];
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(place: { shard: number; namespace: ObjectNamespace }, { kv }: ObjectStorage) {
    this.#place = place;
    this.#kv = kv;
    this.own = new MetricCounts(kv.get<Series[]>(KEY), () => {
      this.#timer ??= setTimeout(() => this.saved(), SAVE_AFTER_MS);
    });
  }

  /** A scrape sees only what is stored, so no restart makes a counter go back. */
  saved(): Series[] {
    const { series } = this.own;
    if (this.#timer === undefined) return series;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#kv.put(KEY, series);
    return series;
  }

  /** Throws if any shard fails, since a sum without that shard would look like a counter reset. */
  async gather(): Promise<Series[]> {
    const { shard, namespace } = this.#place;
    const ask = (other: number) => stubOf<TallyHolder>(namespace, shardName(other)).counted();
    return (await Promise.all(SHARDS.map((each) => (each === shard ? this.saved() : ask(each))))).flat();
  }
}
