export const ROOT = 0;

/** Aho-Corasick: searches a text for any number of words at once, in time linear in the text. */
export class Automaton {
  readonly #depth: Int32Array;
  readonly #matched: Int32Array;
  readonly #fallback: Int32Array;
  readonly #code: Uint16Array;
  /** Secrets share little, so nearly every state has one child. Only the others get a map. */
  readonly #firstChild: Int32Array;
  readonly #otherChildren = new Map<number, Map<number, number>>();
  #states = 1;

  constructor(words: readonly string[]) {
    const size = words.reduce((sum, word) => sum + word.length, 1);
    this.#depth = new Int32Array(size);
    this.#matched = new Int32Array(size);
    this.#fallback = new Int32Array(size);
    this.#code = new Uint16Array(size);
    this.#firstChild = new Int32Array(size);
    // Level by level, since a state falls back to a shallower one.
    const growing = words.map((word) => ({ word, state: ROOT })).sort((a, b) => b.word.length - a.word.length);
    for (let depth = 1; growing.length > 0; depth++) {
      for (const path of growing) {
        const code = path.word.charCodeAt(depth - 1);
        path.state = this.#child(path.state, code) || this.#add(path.state, code);
        if (path.word.length === depth) this.#matched[path.state] = depth;
      }
      while (growing.at(-1)?.word.length === depth) growing.pop();
    }
  }

  next(state: number, code: number): number {
    for (let from = state; ; from = this.#fallback[from] ?? ROOT) {
      const child = this.#child(from, code);
      if (child !== ROOT || from === ROOT) return child;
    }
  }

  /** How many of the last characters could begin a word. */
  depth(state: number): number {
    return this.#depth[state] ?? 0;
  }

  /** The length of the longest word that ends here, or 0. */
  matched(state: number): number {
    return this.#matched[state] ?? 0;
  }

  #child(state: number, code: number): number {
    const first = this.#firstChild[state] ?? ROOT;
    if (first === ROOT || this.#code[first] === code) return first;
    return this.#otherChildren.get(state)?.get(code) ?? ROOT;
  }

  #add(parent: number, code: number): number {
    const state = this.#states++;
    const fallback = parent === ROOT ? ROOT : this.next(this.#fallback[parent] ?? ROOT, code);
    this.#code[state] = code;
    this.#depth[state] = this.depth(parent) + 1;
    this.#fallback[state] = fallback;
    this.#matched[state] = this.matched(fallback);
    if (this.#firstChild[parent] === ROOT) this.#firstChild[parent] = state;
    else this.#otherChildren.set(parent, (this.#otherChildren.get(parent) ?? new Map()).set(code, state));
    return state;
  }
}
