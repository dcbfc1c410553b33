import { SHORTEST_SECRET, type TextStream } from "./scanner.ts";

/** What the start of a secret has, and the last word of a sentence hasn't. */
const UNLIKE_A_WORD = /\d|[a-z][A-Z]|[A-Z]{4}/;

/**
 * Clears the text of working statuses, in which some agents stream tokens. Most are whole messages that must not
 * wait, so an end that could begin a secret is held back only once it is too long and too odd to be a word.
 */
export class StatusStream {
  readonly #stream: TextStream;
  /** What the scanner has not decided on, and how much of that was shown all the same. */
  #undecided = "";
  #shown = 0;
  /** After a first secret, only what the scanner has passed is shown. */
  #isWary = false;

  constructor(stream: TextStream) {
    this.#stream = stream;
  }

  push(text: string, found: (rule: string) => void): string {
    const passed = this.#stream.push(text, found);
    const all = this.#undecided + text;
    this.#isWary ||= !all.startsWith(passed);
    if (this.#isWary) return this.#unshown(passed);
    this.#undecided = all.slice(passed.length);
    const waits = this.#undecided.length >= SHORTEST_SECRET && UNLIKE_A_WORD.test(this.#undecided);
    const [from, to] = [this.#shown, waits ? Math.max(this.#shown, passed.length) : all.length];
    this.#shown = to - passed.length;
    return all.slice(from, to);
  }

  end(found: (rule: string) => void): string {
    return this.#unshown(this.#stream.end(found));
  }

  #unshown(passed: string): string {
    let same = 0;
    while (same < this.#shown && passed[same] === this.#undecided[same]) same++;
    this.#shown = same === passed.length ? this.#shown - same : 0;
    this.#undecided = this.#undecided.slice(same);
    return passed.slice(same);
  }
}
