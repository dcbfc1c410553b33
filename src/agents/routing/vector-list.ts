/** The mean of a few vectors says little of what cards have in common, so it is taken as if with this many zeros. */
const MEAN_DAMPING = 10;

/** The unit vectors of a list of offers. */
export class VectorList {
  readonly size: number;
  readonly #vectors: Float32Array[];
  #center: { mean: Float32Array; distances: Float64Array } | undefined;

  constructor(vectors: Float32Array[], size: number) {
    this.#vectors = vectors;
    this.size = size;
  }

  /** The cosine of each with a unit vector. */
  cosines(query: Float32Array): Float64Array {
    const cosines = new Float64Array(this.#vectors.length);
    this.#vectors.forEach((vector, place) => {
      cosines[place] = dot(query, vector);
    });
    return cosines;
  }

  /** The same, once their mean is taken from each. What all cards share then no longer favours the vaguest of them. */
  centeredCosines(query: Float32Array): Float64Array {
    this.#center ??= this.#findCenter();
    const { mean, distances } = this.#center;
    const shared = dot(query, mean);
    return this.cosines(query).map((cosine, place) => (cosine - shared) / (distances[place] ?? 1));
  }

  #findCenter(): { mean: Float32Array; distances: Float64Array } {
    const mean = new Float32Array(this.size);
    const share = 1 / (this.#vectors.length + MEAN_DAMPING);
    for (const vector of this.#vectors) {
      for (let at = 0; at < mean.length; at++) mean[at] = (mean[at] ?? 0) + share * (vector[at] ?? 0);
    }
    const squares = 1 + dot(mean, mean);
    return { mean, distances: this.cosines(mean).map((cosine) => Math.sqrt(squares - 2 * cosine)) };
  }
}

function dot(one: Float32Array, other: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < one.length; at++) sum += (one[at] ?? 0) * (other[at] ?? 0);
  return sum;
}
