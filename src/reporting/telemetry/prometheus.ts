/** Prometheus's text format. */
import { METRICS, type Metric, type Series } from "./metrics.ts";

export const PROMETHEUS_TYPE = "text/plain; version=0.0.4; charset=utf-8";

export function exposition(all: readonly Series[]): string {
  const lines = Object.entries(METRICS).flatMap(([short, metric]) => {
    const name = `waybill_${short}`;
    const samples = all.flatMap((series) => (series.name === short ? samplesOf(name, metric, series) : []));
    return [`# HELP ${name} ${metric.help}`, `# TYPE ${name} ${metric.type}`, ...samples];
  });
  return `${lines.join("\n")}\n`;
}

function samplesOf(name: string, metric: Metric, { labels, values: [sum, ...counts] }: Series): string[] {
  // An empty label is the same as none.
  const pairs = metric.labels.flatMap((label, index) => (labels[index] ? `${label}=${quoted(labels[index])}` : []));
  const sample = (suffix: string, value = 0, ...more: string[]) => {
    const all = [...pairs, ...more];
    return `${name}${suffix}${all.length > 0 ? `{${all.join()}}` : ""} ${value}`;
  };
  if (!metric.buckets) return [sample("", sum)];
  let total = 0;
  const buckets = [...metric.buckets, "+Inf"].map((bound, index) => {
    total += counts[index] ?? 0;
    return sample("_bucket", total, `le="${bound}"`);
  });
  return [...buckets, sample("_sum", sum), sample("_count", total)];
}

function quoted(value: string): string {
  return `"${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}
