/** The definitions of all metrics, and their counts. */

/** In seconds, from a cached tool to an agent that works for an hour. */
const BUCKETS = [0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800];
/** Per metric. Reloads can add label values without limit, so any further series is counted as `OTHER`. */
const MAX_SERIES = 5000;

/** The label for a name that the operator did not configure. It is not a valid agent name. */
export const OTHER = "(other)";

export interface Metric {
  type: "counter" | "gauge" | "histogram";
  help: string;
  labels: readonly string[];
  buckets?: readonly number[];
}

const counter = (help: string, ...labels: string[]): Metric => ({ type: "counter", help, labels });
const gauge = (help: string, ...labels: string[]): Metric => ({ type: "gauge", help, labels });
const seconds = (help: string, ...labels: string[]): Metric => ({ type: "histogram", help, labels, buckets: BUCKETS });

export const METRICS = {
  tasks_total: counter("Tasks that have ended, by the agent that they were routed to.", "agent", "state", "code"),
  open_tasks: gauge("Tasks in the store that have not ended, on all nodes.", "phase"),
  handoffs_total: counter("Handoffs that have had their outcome.", "agent", "state", "code"),
  handoff_duration_seconds: seconds("The time from a handoff to its outcome.", "agent"),
  agents: gauge("Agents by their health, as the process that answers sees it.", "agent", "kind", "state"),
  broker_up: gauge("Whether an inbox's broker takes its handles, as the process that answers sees it.", "agent"),
  stripped_total: counter("Secrets that were stripped from the requests and replies of tasks.", "direction", "rule"),
  refusals_total: counter("Requests that were answered with an error.", "code"),
  model_calls_total: counter("Attempts at a model.", "model", "operation", "code"),
  model_tokens_total: counter("Tokens that models have read and written in chats.", "model", "type"),
  spans_total: counter("Spans that were meant for the collector.", "result"),
  store_up: gauge("Whether the store can be read and takes writes."),
  store_bytes: gauge("What the store's records take, as limits.storeBytes counts it."),
  store_free_bytes: gauge("The room that is left for a SQLite store on its disk."),
  store_damaged: gauge("Whether damage has been found in a SQLite store."),
  draining: gauge("Whether the gateway is shutting down, and takes no new tasks."),
  build_info: gauge("The gateway's version.", "version"),
};

export type MetricName = keyof typeof METRICS;

/** One series as JSON. A histogram's values are its sum and then each bucket's own count. */
export type Series = { name: MetricName; labels: string[]; values: number[] };

export class MetricCounts {
  readonly #metrics = new Map<MetricName, Map<string, Series>>();
  readonly #onChange: (() => void) | undefined;

  /** Series with the same name and labels are added up. */
  constructor(counted: readonly Series[] = [], onChange?: () => void) {
    for (const { name, labels, values } of counted) {
      if (!Object.hasOwn(METRICS, name)) continue;
      const sums = this.#valuesOf(name, labels);
      for (const [index, value] of values.entries()) increase(sums, index, value);
    }
    this.#onChange = onChange;
  }

  add(name: MetricName, labels: string[], amount = 1): void {
    const values = this.#valuesOf(name, labels);
    const { buckets } = METRICS[name];
    increase(values, 0, amount);
    if (buckets) increase(values, 2 + buckets.findLastIndex((bound) => bound < amount), 1);
    this.#onChange?.();
  }

  get series(): Series[] {
    return [...this.#metrics.values()].flatMap((series) => [...series.values()]);
  }

  #valuesOf(name: MetricName, given: string[]): number[] {
    const all = this.#metrics.get(name) ?? new Map<string, Series>();
    const known = all.get(given.join("\n"));
    if (known) return known.values;
    const labels = all.size < MAX_SERIES ? given : given.map(() => OTHER);
    const { buckets } = METRICS[name];
    const key = labels.join("\n");
    const series = all.get(key) ?? { name, labels, values: new Array(buckets ? buckets.length + 2 : 1).fill(0) };
    this.#metrics.set(name, all.set(key, series));
    return series.values;
  }
}

function increase(values: number[], index: number, amount: number): void {
  values[index] = (values[index] ?? 0) + amount;
}
