/** Finds a caller's tools for a query, and learns from the calls that follow. docs/search.md has the method. */
import type { Offer } from "../../../cards/catalog.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { inTurns } from "../../../protocol/slices.ts";
import type { Caller } from "../../auth/callers/caller.ts";
import { ANONYMOUS, isLocalOnly, LOCAL_CALLER } from "../../auth/callers/callers.ts";
import { CONSOLE_CALLER } from "../../auth/callers/console-login.ts";
import { principalOf } from "../../auth/principal.ts";
import type { Documents } from "../../io/documents.ts";
import type { Log } from "../../io/log.ts";
import type { Settings } from "../../settings.ts";
import type { AgentDirectory } from "../directory.ts";
import type { SemanticRouter } from "../routing/semantic-router.ts";
import { Lessons } from "./lessons.ts";
import { bestOf, highest, scoresOf } from "./scores.ts";
import { type View, viewOf } from "./views.ts";

const MAX_CHARACTERS_READ = 1000;
const MAX_BEST = 5;

export interface ToolSearchOptions {
  settings(): Settings;
  directory: AgentDirectory;
  semanticRouter: SemanticRouter;
  documents: Documents;
  log: Log;
}

export interface SearchRequest {
  /** With the grants that say what it may see. */
  caller: Caller;
  /** Set at an agent's own address. */
  agent: string | undefined;
  query: string;
  limit: number;
}

export interface Found {
  offers: Offer[];
  /** How many tools match at all. */
  total: number;
  /** Whether the query is the name of the first. */
  isNamed: boolean;
}

export class ToolSearch {
  readonly #options: ToolSearchOptions;
  readonly #lessons: Lessons;

  constructor(options: ToolSearchOptions) {
    this.#options = options;
    this.#lessons = new Lessons(options.documents);
  }

  async find(request: SearchRequest): Promise<Found> {
    const { limit } = request;
    const view = await this.#viewFor(request);
    const query = request.query.trim();
    if (!query || view.offers.length === 0) {
      return { offers: view.offers.slice(0, limit), total: view.offers.length, isNamed: false };
    }
    const named = placesNamed(view, query);
    if (named.length > 0) {
      // A name only asks for a schema, so the search that led to it stays the one to learn from.
      const scores = await scoresOf(view, query, {});
      const lead = highest(scores) + 1;
      for (const place of named) scores[place] = (scores[place] ?? 0) + lead;
      return { ...foundIn(view, scores, limit), isNamed: true };
    }
    return { ...(await this.#findByWords(view, { ...request, query })), isNamed: false };
  }

  /**
   * Call it when a call begins, since a search that is made while it runs is for the next one. It returns what to run
   * if the call succeeds. Neither rejects.
   */
  async lessonFor(caller: Pick<Caller, "name" | "sub">, offer: Offer): Promise<(() => Promise<void>) | undefined> {
    const learner = this.#learnerOf(caller);
    if (learner === undefined) return undefined;
    const search = await this.#orWithout(this.#lessons.latestSearch(learner));
    return search && (() => this.#orWithout(this.#lessons.teach(learner, offer.qualifiedName, search)));
  }

  async #viewFor({ caller, agent }: SearchRequest): Promise<View> {
    const { directory } = this.#options;
    const shared =
      agent === undefined ? await directory.fullCatalog() : new Map([[agent, await directory.listing(agent)]]);
    const own = await directory.personal.catalogFor(caller, shared);
    return viewOf(directory.catalog, [...own.values()], caller.grants);
  }

  async #findByWords(view: View, { caller, query, limit }: SearchRequest): Promise<Omit<Found, "isNamed">> {
    const { settings, directory, semanticRouter } = this.#options;
    const secrets = caller.credential ? [caller.credential] : [];
    const { value: cleared, findings } = await inTurns(settings().boundary.stripping(query, { secrets }));
    const learner = this.#learnerOf(caller);
    const [similarities, lessons] = await Promise.all([
      semanticRouter.similarities(view.offers, cleared, directory.catalog),
      learner === undefined ? undefined : this.#orWithout(this.#lessons.of(learner)),
    ]);
    const scores = await scoresOf(view, query.slice(0, MAX_CHARACTERS_READ), { similarities, lessons });
    const found = foundIn(view, scores, limit);
    const best = found.offers.slice(0, MAX_BEST).map(({ qualifiedName }) => qualifiedName);
    const lesson = findings.length > 0 ? "" : cleared;
    if (learner !== undefined) await this.#orWithout(this.#lessons.noteSearch(learner, lesson, best));
    return found;
  }

  /** Undefined for a name that many people may stand behind, since one of them could then steer the others. */
  #learnerOf({ name, sub }: Pick<Caller, "name" | "sub">): string | undefined {
    const { config } = this.#options.settings();
    if (name === CONSOLE_CALLER && isLocalOnly(config)) return LOCAL_CALLER;
    if (sub === undefined && Object.hasOwn(config.peers, name)) return undefined;
    const principal = principalOf({ owner: name, sub });
    const last = principal.split("/").at(-1);
    return last === ANONYMOUS.name || last === CONSOLE_CALLER ? undefined : principal;
  }

  /** Lessons only improve a search, so a store that fails must fail neither it nor a call. */
  #orWithout<T>(work: Promise<T>): Promise<T | undefined> {
    return work.catch((error: unknown) => {
      this.#options.log("warn", `A search goes without its lessons. ${messageOf(error)}`);
      return undefined;
    });
  }
}

function foundIn({ offers }: View, scores: Float64Array, limit: number): Omit<Found, "isNamed"> {
  const { places, total } = bestOf(scores, limit);
  return { offers: places.flatMap((place) => offers[place] ?? []), total };
}

function placesNamed({ places, namesakes }: View, name: string): number[] {
  const only = places.get(name);
  return only === undefined ? (namesakes.get(name) ?? []) : [only];
}
