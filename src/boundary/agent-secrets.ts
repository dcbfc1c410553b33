import { LRUCache } from "lru-cache";
import type { Behalf, Tokens } from "../auth/upstream/tokens.ts";
import { marker } from "./markers/markers.ts";
import { encodingsOf } from "./text/known/encodings.ts";
import { KNOWN_SECRET } from "./text/known/known.ts";

/** How many spellings of the secrets that a child was given are kept out of what it prints. Each has about eight. */
const MOST_GIVEN = 160_000;
/** A shorter line of a secret says nothing. */
const SHORTEST_LINE = 4;

/** The secrets that are looked for in one agent's words alone, so that they cost no other, and can harm none. */
export class AgentSecrets {
  /** The credentials of an agent that a caller registered, which may be any text. */
  readonly own: readonly string[];
  /** Where its access tokens come from. */
  tokens: Tokens | undefined;
  #given: LRUCache<string, true> | undefined;

  constructor(own: readonly string[]) {
    this.own = own;
  }

  /** Gives, each time it is asked, all that the agent may have seen of the requests on someone's behalf since now. */
  follow(behalf?: Behalf): () => string[] {
    const seen = new Set([...this.own, ...(behalf?.token ? [behalf.token] : [])]);
    const shown = this.tokens?.shown(behalf);
    const look = () => {
      for (const token of shown?.() ?? []) seen.add(token);
      return [...seen];
    };
    look();
    return look;
  }

  /** Notes secrets that a child process is given. It may print them at any time, in any of these spellings. */
  give(secrets: readonly string[]): void {
    for (const secret of secrets) {
      const lines = secret.includes("\n") ? secret.split("\n").map((line) => line.trim()) : [];
      const spellings = [...encodingsOf(secret), ...lines];
      this.#given ??= new LRUCache({ maxSize: MOST_GIVEN, sizeCalculation: (_, key) => 1 + (key.length >> 8) });
      for (const spelling of spellings) if (spelling.length >= SHORTEST_LINE) this.#given.set(spelling, true);
    }
  }

  /** A line that the child printed, less the secrets that it was given. */
  withoutGiven(line: string): string {
    const found = [...(this.#given?.keys() ?? [])].filter((spelling) => line.includes(spelling));
    if (found.length === 0) return line;
    const sources = found.sort((a, b) => b.length - a.length).map((spelling) => spelling.replace(/\W/g, "\\$&"));
    return line.replace(new RegExp(sources.join("|"), "g"), marker(KNOWN_SECRET));
  }
}
