import type { Catalog, Offer } from "../../../cards/catalog.ts";
import type { Match } from "../../../cards/ranking/ranker.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { backoff, withTimeout } from "../../../protocol/timers.ts";
import type { SemanticSettings } from "../../config/sections/routing.ts";
import { CircuitBreaker } from "../../io/breaker.ts";
import type { Documents } from "../../io/documents.ts";
import type { Log } from "../../io/log.ts";
import type { Settings } from "../../settings.ts";
import type { Models } from "../models/models.ts";
import { CardVectors, MAX_CHARACTERS_EMBEDDED, normalize, truncate } from "./card-vectors.ts";
import { choiceRequest, readChoice } from "./choice.ts";
import type { VectorList } from "./vector-list.ts";

/** Short, since a message waits meanwhile and matching by words can route it at once. */
const DEFAULTS = { embeddings: { timeout: 2000, retries: 0 }, model: { timeout: 5000, retries: 0 } };
/** Measured with all-MiniLM-L6-v2: docs/routing.md has what other values give. */
const MIN_SCORE = 0.3;
/** How much of the way from its cosine to 1 a perfect match by words takes a skill. */
const WORDS_SHARE = 0.7;
/** How long an endpoint that has failed is left out. It doubles with each failure in a row. */
const COOLDOWN_MS = { least: 5000, most: 120_000 };

export interface SemanticRouterOptions {
  settings(): Settings;
  models: Models;
  documents: Documents;
  log: Log;
}

/** The state that lasts until the `routing` setting changes. */
interface RouterState {
  key: string;
  routing: SemanticSettings;
  vectors?: CardVectors;
  breakers: Record<keyof typeof DEFAULTS, CircuitBreaker>;
}

/** Routes by embeddings or by a model. Each method returns undefined if it is not configured, fails or times out. */
export class SemanticRouter {
  readonly #options: SemanticRouterOptions;
  readonly #closing = new AbortController();
  #state: RouterState | undefined;

  constructor(options: SemanticRouterOptions) {
    this.#options = options;
  }

  /** Ranks offers by the similarity of their cards to a text, best first. A match in `byWords` raises a score. */
  async rank(
    offers: readonly Offer[],
    text: string,
    catalog: Catalog,
    byWords: Match[] = [],
  ): Promise<Match[] | undefined> {
    const { routing } = this.#current();
    // Without a configured `minScore`, the model decides whether any skill fits.
    const { minScore = routing.model ? -Infinity : MIN_SCORE } = routing;
    const embedded = await this.#embed(offers, text, catalog);
    if (!embedded) return undefined;
    const cosines = embedded.cards.cosines(embedded.query);
    const words = new Map(byWords.map(({ offer, score }) => [offer, Math.min(1, score)]));
    const matches = offers.map((offer, place) => {
      const cosine = cosines[place] ?? 0;
      const score = cosine + (1 - cosine) * WORDS_SHARE * (words.get(offer) ?? 0);
      return { offer, score, fits: score >= minScore };
    });
    return matches.sort((a, b) => b.score - a.score);
  }

  /** How much nearer to a text each offer is than the average one, by its place. */
  async similarities(offers: readonly Offer[], text: string, catalog: Catalog): Promise<Float64Array | undefined> {
    const embedded = await this.#embed(offers, text, catalog);
    return embedded?.cards.centeredCosines(embedded.query);
  }

  /** Returns the candidate that a model picks for a text, or `{}` if it says that none fits. */
  async choose(candidates: Offer[], text: string, catalog: Catalog): Promise<{ offer?: Offer } | undefined> {
    const { models, log } = this.#options;
    const { routing } = this.#current();
    const { model } = routing;
    if (!model) return undefined;
    if (candidates.length === 0) return {};
    const request = choiceRequest(text, candidates, catalog);
    const options = { defaults: DEFAULTS.model, deadline: Date.now() + DEFAULTS.model.timeout };
    const reply = await this.#attempt("model", () => models.chat(model, request, options));
    const choice = reply && readChoice(reply, candidates);
    if (reply && !choice) log("info", "routing.model named no candidate.", { model: reply.endpoint.name });
    return choice;
  }

  async close(): Promise<void> {
    this.#closing.abort();
  }

  async #embed(
    offers: readonly Offer[],
    text: string,
    catalog: Catalog,
  ): Promise<{ query: Float32Array; cards: VectorList } | undefined> {
    const { routing, vectors } = this.#current();
    const { embeddings } = routing;
    if (!embeddings || !vectors) return undefined;
    const defaults = DEFAULTS.embeddings;
    const embedding = this.#attempt("embeddings", async () => {
      const input = [truncate(text.trim(), MAX_CHARACTERS_EMBEDDED)];
      const [query = []] = await this.#options.models.embed(embeddings, input, { defaults });
      return { query: normalize(query), cards: await vectors.of(offers, query.length, catalog) };
    });
    // New cards may take longer than a message can wait. Their vectors are then ready for a later one.
    return withTimeout(embedding, embeddings.timeout ?? defaults.timeout, () => undefined);
  }

  /** Returns undefined if the work fails, or is not tried because its endpoint has just failed. */
  async #attempt<T>(setting: keyof typeof DEFAULTS, work: () => Promise<T>): Promise<T | undefined> {
    const breaker = this.#current().breakers[setting];
    if (!breaker.admits(Date.now())) return undefined;
    const { failures } = breaker;
    breaker.attempted({ cooldown: Infinity }, Date.now());
    try {
      const result = await work();
      breaker.succeeded();
      return result;
    } catch (error) {
      // Messages that fail together count once.
      if (breaker.failures !== failures || this.#closing.signal.aborted) return undefined;
      breaker.failed({ failures: 1, cooldown: backoff(failures, COOLDOWN_MS) }, Date.now());
      this.#options.log("warn", `routing.${setting} failed, and is left out for a while. ${messageOf(error)}`);
      return undefined;
    }
  }

  #current(): RouterState {
    const { settings, models, documents } = this.#options;
    const { routing } = settings().config;
    const key = JSON.stringify(routing);
    if (this.#state?.key === key) return this.#state;
    const { embeddings: endpoint } = routing;
    const vectors = endpoint && new CardVectors({ endpoint, models, documents, signal: this.#closing.signal });
    this.#state = {
      key,
      routing,
      vectors,
      breakers: { embeddings: new CircuitBreaker(), model: new CircuitBreaker() },
    };
    return this.#state;
  }
}
