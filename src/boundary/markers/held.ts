/** Secrets that may cross the boundary. They are kept in the vault with their task, and replaced by `[held:N]`. */
import { marker } from "./markers.ts";
import { keywordFor, rewriteTexts } from "./rewrite.ts";

const HELD = /\[held:(\d{1,9})\]/g;
const HELD_KEYWORD = keywordFor("[held:");

/** The rule of a held secret that went on to an agent which may not have it. */
export const WITHHELD = "held";

/** One task's held secrets. */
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

  /** Holds text that only looks like a `[held:N]` marker, so that `release` restores it as it was written. */
  escape(text: string): string {
    return text.includes(HELD_KEYWORD.word) ? text.replace(HELD, (lookalike) => this.hold(lookalike)) : text;
  }
}

export function heldMarkersIn(text: string): string[] {
  return text.match(HELD) ?? [];
}

/** Puts held secrets back in their places. */
export function release<T>(value: T, held: readonly string[]): T {
  if (held.length === 0) return value;
  return rewriteTexts(value, HELD_KEYWORD, (text, { spell }) =>
    text.replace(HELD, (whole, number) => spell(held[Number(number)] ?? whole)),
  );
}

/** Strips held secrets irreversibly, since they were let through for one agent only. */
export function withhold<T>(value: T): T {
  return rewriteTexts(value, HELD_KEYWORD, (text) => text.replace(HELD, marker(WITHHELD)));
}
