import { withoutFirstRef } from "../markers/markers.ts";
import type { Replace, Secret, TextStream } from "../text/finder.ts";
import { blindFrom, endsPlainly } from "../text/known/hold-back.ts";

/** A last word this short waits through a first silence, since any secret begins with a few plain letters. */
const SHORT_WORD = 3;

export type Silence = "short" | "long";

/** The text of one chunk or status. */
export interface Piece {
  readonly text: string;
  /** What may be shown in its place. Missing while it waits for what follows. */
  cleared?: string;
  /** The same, or for a piece that waits, what takes its place if nothing more comes. */
  shown(): string;
}

/**
 * One text that comes in pieces. A piece whose end could begin a secret waits for the next, and is then passed on as
 * it came. So only secrets, and silences, move the cuts between the pieces.
 *
 * The methods that decide on waiting pieces return any text that is left over from pieces that were passed on before.
 */
export class Pieces {
  readonly #stream: TextStream;
  #waiting: Piece[] = [];
  /** What the scanner has passed of the waiting pieces. */
  #passed = "";
  /** What the scanner still holds of pieces that were passed on: without that text, or with it. */
  #owed = "";
  #shown = "";
  #length = 0;
  /** The secrets that may begin in what was shown, by their markers. */
  readonly #late = new Map<string, Secret>();

  constructor(stream: TextStream) {
    this.#stream = stream;
  }

  /** Whether any text has yet to be shown. */
  get isHolding(): boolean {
    return this.#waiting.length > 0 || this.#owed !== "";
  }

  push(text: string, replace: Replace): Piece {
    const piece: Piece = {
      text: this.#owed + text,
      shown: () => piece.cleared ?? (piece === this.#waiting[0] ? this.#rest() : ""),
    };
    this.#waiting.push(piece);
    this.#owed = "";
    this.#length += text.length;
    this.#take((noting) => this.#stream.push(text, noting), replace);
    this.#deal();
    return piece;
  }

  /** The text is whole. */
  end(replace: Replace): string {
    this.#take((noting) => this.#stream.end(noting), replace);
    this.#deal();
    return this.#split();
  }

  /** Nothing has come for a while. Shows an end that reads like a word, and keeps any other. */
  pause(silence: Silence): string {
    const held = this.#stream.held();
    const isShort = held.length - blindFrom(held) <= SHORT_WORD && held.length < this.#length;
    const waits = !endsPlainly(held) || (isShort && silence === "short" && blindFrom(held) < held.length);
    return waits ? this.#split() : this.show();
  }

  /** Shows all, unless it evidently ends within a secret. */
  show(): string {
    const held = this.#stream.held();
    if (this.#stream.ifCut() !== held) return this.#split();
    this.#passed += this.#unshown(held).text;
    this.#shown = held;
    this.#deal();
    return this.#split();
  }

  /** What to add to the pieces if nothing more comes. */
  ifCut(): string {
    return this.#waiting.length > 0 ? "" : this.#rest();
  }

  #rest(): string {
    return this.#passed + this.#unshown(this.#stream.ifCut()).text;
  }

  #take(scan: (replace: Replace) => string, replace: Replace): void {
    const output = scan((secret) => {
      const marker = replace(secret);
      if (this.#shown) this.#late.set(marker, secret);
      return marker;
    });
    const { text, shown } = this.#unshown(this.#afterShown(output, replace));
    this.#passed += text;
    this.#shown = shown;
    if (!shown) this.#late.clear();
  }

  /** Where a secret's first letters were shown, its marker stands for the rest, so that the text comes back whole. */
  #afterShown(output: string, replace: Replace): string {
    return [...this.#late].reduce((text, [marker, secret]) => {
      const start = text.indexOf(marker);
      const seen = start < 0 ? "" : this.#shown.slice(start, start + secret.value.length);
      if (!seen || !secret.value.startsWith(seen)) return text;
      const value = secret.value.slice(seen.length);
      return text.slice(0, start) + seen + (value && replace({ ...secret, value })) + text.slice(start + marker.length);
    }, output);
  }

  /** The scanner's output, less what was shown ahead of it, and how much of that is still ahead. */
  #unshown(output: string): { text: string; shown: string } {
    const shown = this.#shown;
    if (shown.startsWith(output)) return { text: "", shown: shown.slice(output.length) };
    if (output.startsWith(shown)) return { text: output.slice(shown.length), shown: "" };
    let same = 0;
    while (output[same] === shown[same]) same++;
    // This marker stands for letters that were shown too, so putting its secret back would give them twice.
    return { text: withoutFirstRef(output.slice(same)), shown: "" };
  }

  /** Passes on each piece that the scanner has passed unchanged. After a secret, the cuts no longer match. */
  #deal(): void {
    for (let piece = this.#waiting[0]; piece; piece = this.#waiting[0]) {
      if (!this.#passed.startsWith(piece.text)) {
        if (!piece.text.startsWith(this.#passed)) this.#split();
        return;
      }
      piece.cleared = piece.text;
      this.#passed = this.#passed.slice(piece.text.length);
      this.#waiting.shift();
    }
  }

  /** Passes on all waiting pieces, the first with all that the scanner has passed. */
  #split(): string {
    const [passed, pieces] = [this.#passed, this.#waiting];
    for (const [index, piece] of pieces.entries()) piece.cleared = index === 0 ? passed : "";
    this.#waiting = [];
    this.#passed = "";
    this.#owed = this.#unshown(this.#stream.held()).text;
    return pieces.length > 0 ? "" : passed;
  }
}

/** Something to show once its pieces are cleared. Until then, `finish` gives it as it is shown if nothing more comes. */
export interface PieceDraft<T> {
  pieces: Piece[];
  finish(): T;
}
