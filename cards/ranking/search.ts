/** Ranks offers for a text. A ranker is built when it is first needed, and kept while its offers are in use. */
import { sleep } from "../../protocol/timers.ts";
import type { Offer } from "../catalog.ts";
import { buildRanker, type Descriptions, type Match, type Ranker } from "./ranker.ts";

const MAX_KEPT = { rankers: 64, offers: 30_000 };
/** A build yields to other work this often. Steps are counted too, since the clock on Workers stops while code runs. */
const SLICE = { ms: 10, steps: 500 };

interface Build {
  offers: readonly Offer[];
  describe: Descriptions | undefined;
  steps: Generator<void, Ranker>;
  ranker?: Ranker;
  /** Whether it is paused to let other work run. */
  isYielding?: boolean;
}

/** The most recently used comes first. An offer is immutable, so the same offers make the same ranker. */
const builds: Build[] = [];

function buildFor(offers: readonly Offer[], describe?: Descriptions): Build {
  const isSame = (kept: readonly Offer[]) =>
    kept === offers || (kept.length === offers.length && kept.every((offer, index) => offer === offers[index]));
  const place = builds.findIndex((kept) => !kept.describe === !describe && isSame(kept.offers));
  const [build = { offers, describe, steps: buildRanker(offers, describe) }] = place < 0 ? [] : builds.splice(place, 1);
  let room = MAX_KEPT.offers - offers.length;
  const kept = builds.splice(0).filter((other, index) => {
    room -= other.offers.length;
    return room >= 0 && index + 1 < MAX_KEPT.rankers;
  });
  builds.push(build, ...kept);
  return build;
}

function advance(build: Build): void {
  const until = Date.now() + SLICE.ms;
  for (let count = 0; count < SLICE.steps && !build.ranker && Date.now() < until; count++) {
    const step = build.steps.next();
    if (step.done) build.ranker = step.value;
  }
}

/** Returns the offers that match a text at all, best first. Pass `describe` when choosing between agents. */
export async function search(offers: readonly Offer[], text: string, describe?: Descriptions): Promise<Match[]> {
  const build = buildFor(offers, describe);
  while (!build.ranker) {
    // If several searches wait for one build, only one advances it in each turn of the event loop.
    const works = !build.isYielding;
    if (works) advance(build);
    if (build.ranker) break;
    build.isYielding = true;
    await sleep(works ? 0 : SLICE.ms);
    if (works) build.isYielding = false;
  }
  return build.ranker(text);
}

/** A synchronous `search`, for the offers of one agent. */
export function searchNow(offers: readonly Offer[], text: string): Match[] {
  const build = buildFor(offers);
  while (!build.ranker) advance(build);
  return build.ranker(text);
}
