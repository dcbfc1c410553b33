/** The mean of a few vectors says little of what cards have in common, so it is taken as if with this many zeros. */
const MEAN_DAMPING = 10;
/** How many vectors a search compares in full. */
const MAX_COMPARED = 300;

interface Center {
  mean: Float32Array;
  /** Of each vector from the mean. */
  distances: Float64Array;
  /** For each vector in turn, a bit for each dimension in which it is above the mean. */
  signs: Int32Array;
}

/** The unit vectors of a list of offers. */
export class VectorList {
  readonly size: number;
  readonly #vectors: Float32Array[];
  #center: Center | undefined;

  constructor(vectors: Float32Array[], size: number) {
    this.#vectors = vectors;
    this.size = size;
  }

  /** The cosine of each with a unit vector. */
  cosines(query: Float32Array): Float64Array {
    return Float64Array.from(this.#vectors, (vector) => dot(query, vector));
  }

  /**
   * The same, once their mean is taken from each. What all cards share then no longer favours the vaguest of them.
   * In a long list, those that are plainly far from the query count as average, with 0.
   */
  centeredCosines(query: Float32Array): Float64Array {
    this.#center ??= this.#findCenter();
    const { mean, distances, signs } = this.#center;
    const shared = dot(query, mean);
    const cosines = new Float64Array(this.#vectors.length);
    for (const place of nearest(signs, signsOf(query, mean))) {
      cosines[place] = (dot(query, this.#vectors[place] ?? mean) - shared) / (distances[place] ?? 1);
    }
    return cosines;
  }

  #findCenter(): Center {
    const mean = new Float32Array(this.size);
    const share = 1 / (this.#vectors.length + MEAN_DAMPING);
    for (const vector of this.#vectors) {
      for (let at = 0; at < mean.length; at++) mean[at] = (mean[at] ?? 0) + share * (vector[at] ?? 0);
    }
    const words = Math.ceil(this.size / 32);
    const signs = new Int32Array(words * this.#vectors.length);
    for (const [place, vector] of this.#vectors.entries()) signs.set(signsOf(vector, mean), place * words);
    const squares = 1 + dot(mean, mean);
    return { mean, signs, distances: this.cosines(mean).map((cosine) => Math.sqrt(squares - 2 * cosine)) };
  }
}

function dot(one: Float32Array, other: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < one.length; at++) sum += (one[at] ?? 0) * (other[at] ?? 0);
  return sum;
}

function signsOf(vector: Float32Array, mean: Float32Array): Int32Array {
  const signs = new Int32Array(Math.ceil(mean.length / 32));
  for (let at = 0; at < mean.length; at++) {
    if ((vector[at] ?? 0) > (mean[at] ?? 0)) signs[at >> 5] = (signs[at >> 5] ?? 0) | (1 << at);
  }
  return signs;
}

/** The places of the vectors whose signs differ least from the query's. That Hamming distance grows with their angle. */
function nearest(signs: Int32Array, query: Int32Array): number[] {
  const byDistance: number[][] = [];
  for (let place = 0; place * query.length < signs.length; place++) {
    let distance = 0;
    for (let at = 0; at < query.length; at++) {
      distance += countOnes((query[at] ?? 0) ^ (signs[place * query.length + at] ?? 0));
    }
    byDistance[distance] ??= [];
    byDistance[distance]?.push(place);
  }
  const places: number[] = [];
  for (const equals of byDistance) {
    if (equals && places.length < MAX_COMPARED) for (const place of equals) places.push(place);
  }
  return places;
}

/** Adds up the bits by pairs, by fours and by bytes. */
function countOnes(word: number): number {
  const pairs = word - ((word >>> 1) & 0x55555555);
  const fours = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((fours + (fours >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}
