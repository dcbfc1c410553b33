import { CredentialNames } from "./names.ts";
import { type Finder, type Replace, streamWith, stripWith, withMarker } from "./text/finder.ts";
import { KnownSecrets, SHORTEST_SECRET } from "./text/known.ts";
import { OperatorPattern } from "./text/patterns.ts";
import { Recognizer } from "./text/recognizer.ts";

export { marker } from "./markers.ts";
export { checkPattern } from "./text/patterns.ts";
export { SHORTEST_SECRET };

type Found = (rule: string) => void;

export interface TextStream {
  push(text: string, found: Found): string;
  end(found: Found): string;
}

const telling =
  (found: Found): Replace =>
  (secret) => {
    found(secret.rule);
    return withMarker(secret);
  };

const PLAIN_KEYS = { most: 512, longest: 64 };

export interface ScannerOptions {
  secrets: readonly string[];
  /** More names of credentials. */
  keys?: readonly string[];
  /** More shapes, each of which has passed `checkPattern`. */
  patterns?: readonly { name: string; pattern: string }[];
}

/** Finds secrets in text: the ones that it was told, then those with a known shape or name, then an operator's. */
export class Scanner {
  #secrets: readonly ReadonlySet<string>[] = [];
  #known: readonly Finder[] = [];
  #finders: readonly Finder[];
  readonly #names: CredentialNames;
  readonly #plainKeys = new Set<string>();

  constructor(source: ScannerOptions | Scanner) {
    if (source instanceof Scanner) {
      this.#secrets = source.#secrets;
      this.#known = source.#known;
      this.#finders = source.#finders;
      this.#names = source.#names;
      return;
    }
    const { secrets, keys = [], patterns = [] } = source;
    this.#names = new CredentialNames(keys);
    this.#finders = [
      new Recognizer(this.#names, "all"),
      ...patterns.map(({ name, pattern }) => new OperatorPattern(name, pattern)),
    ];
    this.#learn(secrets);
  }

  /** A scanner that also knows these secrets. It costs by their number alone. */
  with(secrets: readonly string[]): Scanner {
    const scanner = new Scanner(this);
    scanner.#learn(secrets);
    return scanner;
  }

  isCredentialName(name: string): boolean {
    return this.#names.has(name);
  }

  /** Whether an object's key is no secret and names none. The same few come with every message, so they are remembered. */
  isPlainKey(key: string): boolean {
    if (this.#plainKeys.has(key)) return true;
    if (key.length > PLAIN_KEYS.longest || this.isCredentialName(key)) return false;
    let isPlain = true;
    this.strip(key, () => (isPlain = false));
    if (this.#plainKeys.size >= PLAIN_KEYS.most) this.#plainKeys.clear();
    if (isPlain) this.#plainKeys.add(key);
    return isPlain;
  }

  strip(text: string, found: Found): string {
    return stripWith(this.#finders, text, telling(found));
  }

  stripKnown(text: string, found: Found): string {
    return stripWith(this.#known, text, telling(found));
  }

  stream(): TextStream {
    const stream = streamWith(this.#finders);
    return { push: (text, found) => stream.push(text, telling(found)), end: (found) => stream.end(telling(found)) };
  }

  /** Earlier secrets go first, so that one which a caller chose can't break up one of the gateway's. */
  #learn(secrets: readonly string[]): void {
    const isNew = (secret: string) => secret.length >= SHORTEST_SECRET && !this.#secrets.some((set) => set.has(secret));
    const fresh = secrets.filter(isNew);
    if (fresh.length === 0) return;
    const finder = new KnownSecrets(fresh);
    this.#finders = this.#finders.toSpliced(this.#known.length, 0, finder);
    this.#known = [...this.#known, finder];
    this.#secrets = [...this.#secrets, new Set(fresh)];
  }
}
