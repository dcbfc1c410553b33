import fc from "fast-check";
import { expect, test } from "vitest";
import { normalize } from "../../src/agents/routing/card-vectors.ts";
import { VectorList } from "../../src/agents/routing/vector-list.ts";
import { bestOf } from "../../src/agents/search/scores.ts";

test("the best few are those that a whole stable sort gives", () => {
  const scores = fc.array(fc.integer({ min: -2, max: 6 }), { maxLength: 40 });
  const property = fc.property(scores, fc.integer({ min: 1, max: 12 }), (all, limit) => {
    const sorted = [...all.keys()].filter((at) => all[at] > 0).sort((a, b) => all[b] - all[a]);
    expect(bestOf(Float64Array.from(all), limit)).toEqual({ places: sorted.slice(0, limit), total: sorted.length });
  });
  fc.assert(property, { seed: 1 });
});

test("among thousands of vectors few are compared in full, and the nearest is one of them", () => {
  let seed = 22;
  const random = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647 - 0.5;
  };
  // They share an offset, as real embeddings do, and their size is no multiple of 32.
  const vectors = Array.from({ length: 3000 }, () => normalize(Array.from({ length: 200 }, () => 0.1 + random())));
  const list = new VectorList(vectors, 200);
  for (let place = 0; place < vectors.length; place += 100) {
    const cosines = list.centeredCosines(normalize([...vectors[place]].map((value) => value + 0.3 * random())));
    expect(bestOf(cosines, 1).places).toEqual([place]);
    expect(cosines.filter(Boolean).length).toBeLessThan(500);
  }
});
