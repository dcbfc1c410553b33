/** What each principal's searches and calls have taught: for each tool, the queries that led to it. */
import { LRUCache } from "lru-cache";
import { type Taught, taughtBy } from "../../../cards/ranking/taught.ts";
import { toBase64Url } from "../../../protocol/encoding.ts";
import { sleep } from "../../../protocol/timers.ts";
import { boundedCache } from "../../io/cache.ts";
import { collection, type Documents, expiringCollection, keyIn } from "../../io/documents.ts";
import { truncate } from "../routing/card-vectors.ts";

const MAX_CHARACTERS = 300;
const MAX_LESSONS_OF_A_TOOL = 12;
const MAX_TOOLS = 1000;
const MAX_BYTES_IN_MEMORY = 16 * 2 ** 20;
/** What a tool's lessons take in memory beside their terms. */
const TOOL_BYTES = 400;
const MAX_OPEN_SEARCHES = 10_000;
/** Calls that run side by side may end in any order, so the last few searches that have taught are remembered. */
const MAX_USED_SEARCHES = 16;
/** With more tools to read than this, all of a principal's are read, by pages. */
const MAX_SINGLE_READS = 20;
const LIFE_MS = { search: 10 * 60_000, lesson: 30 * 86_400_000 };

export interface Search {
  id: string;
  query: string;
  /** The names of its best few tools. */
  best: string[];
  until: number;
}

/** A principal's table of contents, by which a node knows which lessons to read again. */
interface Contents {
  until: number;
  /** The one that was taught longest ago comes first. */
  tools: [name: string, version: string][];
  /** The latest searches that have taught, each with its tool. */
  used: [search: string, tool: string][];
}

interface ToolLessons {
  until: number;
  lessons: { query: string; until: number }[];
}

interface Loaded extends Taught {
  version: string;
  /** When the first of its lessons expires. */
  until: number;
}

const SEARCHES = expiringCollection<Search>("search");
const CONTENTS = expiringCollection<Contents>("lesson-contents");
const LESSONS = expiringCollection<ToolLessons>("lesson");

/** By principal, and then by tool. Versions are random, so the gateways of a process, such as shards, can share it. */
const loaded = new LRUCache<string, Map<string, Loaded>>({
  maxSize: MAX_BYTES_IN_MEMORY,
  sizeCalculation: (tools) => [...tools.values()].reduce((sum, { terms }) => sum + TOOL_BYTES + terms.byteLength, 1),
});

export class Lessons {
  readonly #documents: Documents;
  /** Each principal's latest search, unless the call that follows may reach another process. */
  readonly #searches: LRUCache<string, Search> | undefined;

  constructor(documents: Documents) {
    this.#documents = documents;
    this.#searches = documents.isShared ? undefined : boundedCache(MAX_OPEN_SEARCHES);
  }

  /** Notes a principal's latest search. Without a query, it teaches nothing, and neither does the one before it. */
  async noteSearch(principal: string, query: string, best: string[] = []): Promise<void> {
    const search = { id: randomId(), query: truncate(query, MAX_CHARACTERS), best, until: Date.now() + LIFE_MS.search };
    if (this.#searches) this.#searches.set(principal, search);
    else await this.#documents.put(SEARCHES, keyOf(principal), search);
  }

  async latestSearch(principal: string): Promise<Search | undefined> {
    const search = this.#searches
      ? this.#searches.get(principal)
      : await this.#documents.get(SEARCHES, keyOf(principal));
    return search?.query && search.until > Date.now() ? search : undefined;
  }

  /**
   * Teaches a tool the words of a search, unless another call has used that search. A model may look something up before
   * it acts, so one of the search's best tools takes the lesson from an earlier one that was not among them.
   */
  async teach(principal: string, tool: string, { id, query, best }: Search): Promise<void> {
    const key = keyOf(principal);
    // A scope of the principal's own, so that no other has to wait.
    await this.#documents.transact(collection(`${CONTENTS.name}/${key}`), async (transaction) => {
      const { tools = [], used = [] } = (await transaction.get(CONTENTS, key)) ?? {};
      const [, taught] = used.findLast(([search]) => search === id) ?? [];
      if (taught !== undefined && (best.includes(taught) || !best.includes(tool))) return;
      const until = Date.now() + LIFE_MS.lesson;
      const changed = taught === undefined ? [tool] : [taught, tool];
      for (const name of changed) {
        const earlier = current(await transaction.get(LESSONS, keyIn(principal, name)));
        const lessons = earlier
          .filter((lesson) => lesson.query !== query)
          .concat(name === tool ? { query, until } : []);
        transaction.put(LESSONS, keyIn(principal, name), { until, lessons: lessons.slice(-MAX_LESSONS_OF_A_TOOL) });
      }

      const kept = tools.filter(([name]) => !changed.includes(name));
      for (const name of changed) kept.push([name, randomId()]);
      for (const [name] of kept.splice(0, kept.length - MAX_TOOLS)) transaction.delete(LESSONS, keyIn(principal, name));
      transaction.put(CONTENTS, key, { until, tools: kept, used: [...used.slice(1 - MAX_USED_SEARCHES), [id, tool]] });
    });
  }

  /** What a principal has taught, by the tool's name at the gateway's address. */
  async of(principal: string): Promise<ReadonlyMap<string, Taught>> {
    const { tools = [] } = (await this.#documents.get(CONTENTS, keyOf(principal))) ?? {};
    const known = loaded.get(principal) ?? new Map<string, Loaded>();
    const now = Date.now();
    const stale = tools.filter(([name, version]) => {
      const tool = known.get(name);
      return tool?.version !== version || tool.until < now;
    });
    if (stale.length === 0 && known.size === tools.length) return known;

    const next = new Map<string, Loaded>();
    for (const [name] of tools) {
      const tool = known.get(name);
      if (tool) next.set(name, tool);
    }
    const all = stale.length > MAX_SINGLE_READS ? await this.#documents.group(LESSONS, principal) : undefined;
    for (const [index, [name, version]] of stale.entries()) {
      const key = keyIn(principal, name);
      const lessons = current(all ? all.get(key) : await this.#documents.get(LESSONS, key));
      const until = lessons[0]?.until ?? Infinity;
      next.set(name, { ...taughtBy(lessons.map(({ query }) => query)), version, until });
      // Other requests are served while many lessons are taken in.
      if (index % MAX_SINGLE_READS === MAX_SINGLE_READS - 1) await sleep(0);
    }
    loaded.set(principal, next);
    return next;
  }
}

function keyOf(principal: string): string {
  return keyIn(principal, "");
}

function current(stored: ToolLessons | undefined): ToolLessons["lessons"] {
  return stored?.lessons.filter(({ until }) => until >= Date.now()) ?? [];
}

function randomId(): string {
  return toBase64Url(crypto.getRandomValues(new Uint8Array(9)));
}
