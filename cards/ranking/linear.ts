/** Linear models over sparse vectors: two ways to fit one, and a table that scores many at once. */
import type { Vector } from "./features.ts";

const EPOCHS = 6;
/** 1/2C, for the squared hinge loss. */
const REGULARIZATION = 0.4;
/** A prime, so that striding by it visits every row once, and mixes the classes. */
const STRIDE = 104_729;
const NEGLIGIBLE = 0.002;

export type Weights = Map<number, number>;

/** Scores a text by its cosine with the mean of a class's texts. */
export function centroid(members: readonly Vector[]): Weights {
  const weights: Weights = new Map();
  for (const { ids, values } of members) {
    for (const [at, id] of ids.entries()) weights.set(id, (weights.get(id) ?? 0) + (values[at] ?? 0));
  }
  let squares = 0;
  for (const weight of weights.values()) squares += weight * weight;
  for (const [id, weight] of weights) weights.set(id, weight / Math.sqrt(squares));
  return weights;
}

/**
 * A support vector machine, by dual coordinate descent (Hsieh et al., 2008). Members are pushed to 1 or more, and
 * the others to 0 or less. It has no bias, so an unknown text scores 0 however few the others are.
 */
export function trainSvm(members: readonly Vector[], others: readonly Vector[], features: number): Weights {
  const rows = [...members, ...others];
  const dense = new Float64Array(features);
  const duals = new Float64Array(rows.length);
  for (let step = 0; step < EPOCHS * rows.length; step++) {
    const index = (step * STRIDE) % rows.length;
    const dual = duals[index] ?? 0;
    const row = rows[index];
    if (!row) continue;
    const { ids, values } = row;
    let score = 0;
    for (let at = 0; at < ids.length; at++) score += (dense[ids[at] ?? 0] ?? 0) * (values[at] ?? 0);
    const isMember = index < members.length;
    const next = Math.max(0, dual - ((isMember ? score - 1 : -score) + REGULARIZATION * dual) / (1 + REGULARIZATION));
    if (next === dual) continue;
    duals[index] = next;
    const change = isMember ? next - dual : dual - next;
    for (let at = 0; at < ids.length; at++) {
      const id = ids[at] ?? 0;
      dense[id] = (dense[id] ?? 0) + change * (values[at] ?? 0);
    }
  }
  const weights: Weights = new Map();
  dense.forEach((weight, id) => {
    if (Math.abs(weight) > NEGLIGIBLE) weights.set(id, weight);
  });
  return weights;
}

/** Many models, kept by feature, so that a text touches only the weights of its own features. */
export class ModelTable {
  /** For each feature: a model's number, its weight, the next model's number, and so on. */
  readonly #postings: number[][];
  #count = 0;

  constructor(features: number) {
    this.#postings = Array.from({ length: features }, () => []);
  }

  /** Returns the index of the model's score in what `score` returns. */
  add(weights: Weights): number {
    for (const [id, weight] of weights) this.#postings[id]?.push(this.#count, weight);
    return this.#count++;
  }

  score({ ids, values }: Vector): Float64Array {
    const scores = new Float64Array(this.#count);
    ids.forEach((id, index) => {
      const postings = this.#postings[id] ?? [];
      const value = values[index] ?? 0;
      for (let at = 0; at < postings.length; at += 2) {
        const model = (postings[at] ?? 0) | 0;
        scores[model] = (scores[model] ?? 0) + value * (postings[at + 1] ?? 0);
      }
    });
    return scores;
  }
}
