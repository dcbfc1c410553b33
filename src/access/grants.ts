import type { Listing, Offer } from "../../cards/catalog.ts";

/** What a caller may use. A grant is `*`, `agent`, `agent/*` or `agent/skill`, and matches whole names only. */
export class Grants {
  readonly #grants: ReadonlySet<string>;

  constructor(grants: readonly string[]) {
    this.#grants = new Set(grants.map((grant) => grant.replace(/^([^/]*)\/\*$/, "$1")));
  }

  /** Whether every skill of an agent is granted, and so a message that names none. */
  coversAgent(agent: string): boolean {
    return this.#grants.has("*") || this.#grants.has(agent);
  }

  covers({ agent, id }: Offer): boolean {
    return this.coversAgent(agent) || this.#grants.has(`${agent}/${id}`);
  }

  offersOf(listing: Listing): readonly Offer[] {
    return this.coversAgent(listing.name) ? listing.offers : listing.offers.filter((offer) => this.covers(offer));
  }

  /** Whether the caller may know that an agent exists. */
  reveals(agent: string): boolean {
    return this.coversAgent(agent) || [...this.#grants].some((grant) => grant.startsWith(`${agent}/`));
  }
}
