/** Judges a way's rows against its targets. */
import { BUSY } from "./loads.js";

/**
 * Each target for each of our builds. A target bounds a `figure` at a `concurrency`: by itself, or as a multiple of that
 * `of` the best of some rivals. One of whose rivals none ran has no `value` and no `holds`.
 */
export function verdicts(targets, rows) {
  return targets.flatMap(({ concurrency = BUSY, ...target }) => {
    const { figure, of, below, atMost } = target;
    const judged = rows.filter((row) => row.concurrency === concurrency);
    const [best] = judged.filter(({ id }) => of?.includes(id)).sort((a, b) => a[figure] - b[figure]);
    const builds = judged.filter(({ id }) => id === "us");
    return builds.map((us) => {
      const verdict = { build: us.name, concurrency, ...target };
      if (of && !best) return verdict;
      const value = us[figure] / (best?.[figure] ?? 1);
      return { ...verdict, rival: best?.name, value, holds: below ? value < below : value <= atMost };
    });
  });
}
