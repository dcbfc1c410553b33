/** The tools that a caller may search. A list is made once, since its index and its vectors are found by its identity. */
import type { LRUCache } from "lru-cache";
import type { Catalog, Listing, Offer } from "../../../cards/catalog.ts";
import type { Grants } from "../../auth/callers/grants.ts";
import { boundedCache } from "../../io/cache.ts";

const MAX_VIEWS = 32;

export interface View {
  offers: readonly Offer[];
  /** By the name at the gateway's address. */
  places: ReadonlyMap<string, number>;
  /** By a skill's id and its tool's own name, which several agents may share. */
  namesakes: ReadonlyMap<string, number[]>;
}

/** They go with their catalog, so that they keep no outdated tool in memory. */
const views = new WeakMap<Catalog, LRUCache<string, View>>();
const serials = new WeakMap<Listing, number>();
let lastSerial = 0;

/** `listings` are some of the catalog's, or a person's own in their place. Closed tools can't affect a score. */
export function viewOf(catalog: Catalog, listings: Listing[], grants: Grants): View {
  const known = views.get(catalog) ?? boundedCache<View>(MAX_VIEWS);
  views.set(catalog, known);
  const key = `${listings.map(serialOf).join()} ${grants.key}`;
  const view = known.get(key) ?? viewOver(listings.flatMap((listing) => grants.offersOf(listing)));
  known.set(key, view);
  return view;
}

function viewOver(offers: Offer[]): View {
  const namesakes = new Map<string, number[]>();
  for (const [place, { id, tool }] of offers.entries()) {
    for (const name of new Set([id, tool.name])) {
      if (!namesakes.has(name)) namesakes.set(name, []);
      namesakes.get(name)?.push(place);
    }
  }
  return { offers, namesakes, places: new Map(offers.map(({ qualifiedName }, place) => [qualifiedName, place])) };
}

function serialOf(listing: Listing): number {
  const serial = serials.get(listing) ?? ++lastSerial;
  serials.set(listing, serial);
  return serial;
}
