/** Resident memory under a long load. */
import { load, median } from "../calls/load.js";
import { count, ours, row, withRunning } from "./rig.js";

const CALLS = 200_000;
const SAMPLES = 100;

/** Memory rises and falls between collections, so its level is a median: of the last quarter, over the second. */
function growth(samples) {
  const quarter = (index) =>
    median(samples.slice(Math.floor((index * samples.length) / 4), Math.ceil(((index + 1) * samples.length) / 4)));
  return quarter(3) / quarter(1);
}

export function measure({ scale = 1, dist }) {
  const calls = Math.ceil((CALLS * scale) / SAMPLES);
  return withRunning([ours(() => ({}), dist)], async ([{ server, client }]) => {
    const samples = [];
    while (samples.length < SAMPLES) {
      await load(client, { calls, concurrency: 32 });
      samples.push(await server.usage());
    }
    const spans = [samples.slice(0, SAMPLES / 10), samples];
    const peaks = spans.map((span) => span.at(-1).peakBytes / 1e6);
    const growths = spans.map((span) => growth(span.map(({ residentBytes }) => residentBytes)));
    const under = `${count(calls * SAMPLES)} calls, 32 at once`;
    return [
      row(`${under}: peak memory`, peaks, { most: 200, unit: "MB" }),
      row(`${under}: memory in the last quarter, against the second`, growths, { most: 1.1, unit: "×", digits: 2 }),
    ];
  });
}
