import { LRUCache } from "lru-cache";
import type { OnBehalfOf, Tokens } from "../auth/upstream/tokens.ts";
import { marker } from "./markers/markers.ts";
import { encodingsOf } from "./text/known/encodings.ts";
import { KNOWN_SECRET } from "./text/known/known.ts";

/** How many encodings of a child process's secrets are stripped from its output. Each secret has about eight. */
const MAX_GIVEN = 160_000;
/** A shorter line of a secret reveals nothing. */
const SHORTEST_LINE = 4;

/** Secrets that are searched for only in one agent's output, so that they can't slow or damage another's. */
export class AgentSecrets {
  /** The credentials of an agent that a caller registered, which may be any text. */
  readonly own: readonly string[];
  /** Where its access tokens come from. */
  tokens: Tokens | undefined;
  #given: LRUCache<string, true> | undefined;

  constructor(own: readonly string[]) {
    this.own = own;
  }

  /** Returns a function that lists the secrets that the agent may have seen, from now on, in requests for `behalf`. */
  follow(behalf?: OnBehalfOf): () => string[] {
    const seen = new Set([...this.own, ...(behalf?.token ? [behalf.token] : [])]);
    const shown = this.tokens?.recentlySent(behalf);
    const collect = () => {
      for (const token of shown?.() ?? []) seen.add(token);
      return [...seen];
    };
    collect();
    return collect;
  }

  /** Records secrets that a child process is given. It may print them at any time, in any of these encodings. */
  give(secrets: readonly string[]): void {
    for (const secret of secrets) {
      const lines = secret.includes("\n") ? secret.split("\n").map((line) => line.trim()) : [];
      const spellings = [...encodingsOf(secret), ...lines];
      this.#given ??= new LRUCache({ maxSize: MAX_GIVEN, sizeCalculation: (_, key) => 1 + (key.length >> 8) });
      for (const spelling of spellings) if (spelling.length >= SHORTEST_LINE) this.#given.set(spelling, true);
    }
  }

  /** Strips the secrets that the child process was given from a line that it printed. */
  withoutGiven(line: string): string {
    const found = [...(this.#given?.keys() ?? [])].filter((spelling) => line.includes(spelling));
    if (found.length === 0) return line;
    const sources = found.sort((a, b) => b.length - a.length).map((spelling) => spelling.replace(/\W/g, "\\$&"));
    return line.replace(new RegExp(sources.join("|"), "g"), marker(KNOWN_SECRET));
  }
}
