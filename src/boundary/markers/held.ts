/** Secrets that may cross. They wait in the vault with their task, and `[held:N]` keeps their place. */
import { marker } from "./markers.ts";
import { clueFor, rewriteTexts } from "./rewrite.ts";

const HELD = /\[held:(\d{1,9})\]/g;
const CLUE = clueFor("[held:");

/** The rule of a held secret that went on to an agent which may not have it. */
export const WITHHELD = "held";

/** One task's held secrets, to which a crossing adds. */
export class Held {
  readonly values: string[];
  #numbers: Map<string, number> | undefined;

  constructor(values: string[] = []) {
    this.values = values;
  }

  hold(value: string): string {
    this.#numbers ??= new Map(this.values.map((held, number) => [held, number]));
    const number = this.#numbers.get(value) ?? this.values.push(value) - 1;
    this.#numbers.set(value, number);
    return `[held:${number}]`;
  }

  /** Holds whatever only looks like one of our markers, so that `release` gives it back as it was written. */
  escape(text: string): string {
    return text.includes(CLUE.word) ? text.replace(HELD, (lookalike) => this.hold(lookalike)) : text;
  }
}

export function heldMarkersIn(text: string): string[] {
  return text.match(HELD) ?? [];
}

/** Puts held secrets back in their places. */
export function release<T>(value: T, held: readonly string[]): T {
  if (held.length === 0) return value;
  return rewriteTexts(value, CLUE, (text, { spell }) =>
    text.replace(HELD, (whole, number) => spell(held[Number(number)] ?? whole)),
  );
}

/** Strips held secrets for good. They were let through for one agent alone. */
export function withhold<T>(value: T): T {
  return rewriteTexts(value, CLUE, (text) => text.replace(HELD, marker(WITHHELD)));
}
