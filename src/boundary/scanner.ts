import { RE2JS } from "re2js";
import { toBase64, toBase64Url } from "../../protocol/encoding.ts";
import { isCredentialName, isPlaceholder } from "./names.ts";
import { SHAPES } from "./shapes.ts";

export const SHORTEST_SECRET = 8;

const PATTERNS = Object.entries(SHAPES).map(([rule, { source }]) => ({ rule, pattern: new RegExp(source, "g") }));
/** A name with a quoted value, or with a bare one that ends its line and can't be code. */
const NAMED =
  /(?<![\w-])([\w-]{5,64})["']?[ \t]{0,8}[:=][ \t]{0,8}(?:"([^"\s]+)"|'([^'\s]+)'|([\w+/=@!#%^&*~-]{8,})$)/gm;

export function marker(rule: string): string {
  return `[stripped:${rule}]`;
}

export function checkPattern(source: string): string | undefined {
  try {
    RE2JS.compile(source);
    return undefined;
  } catch (error) {
    return String(error);
  }
}

export interface ScannerOptions {
  secrets: readonly string[];
  keys?: readonly string[];
  patterns?: readonly { name: string; pattern: string }[];
}

export interface TextStream {
  push(text: string, found: (rule: string) => void): string;
  end(found: (rule: string) => void): string;
}

/** Finds secrets in text: the ones that it was told, then the ones that have a known shape. */
export class Scanner {
  readonly #known: readonly string[];

  readonly #options: ScannerOptions;

  constructor(options: ScannerOptions) {
    const { secrets } = options;
    this.#options = options;
    const spellings = secrets
      .filter((secret) => secret.length >= SHORTEST_SECRET)
      .flatMap((secret) => [secret, encodeURIComponent(secret), toBase64(secret), toBase64Url(secret)]);
    this.#known = [...new Set(spellings)].sort((a, b) => b.length - a.length);
  }

  with(secrets: readonly string[]): Scanner {
    return new Scanner({ ...this.#options, secrets: [...this.#options.secrets, ...secrets] });
  }

  isCredentialName(name: string): boolean {
    return isCredentialName(name) || (this.#options.keys ?? []).includes(name);
  }

  stream(): TextStream {
    let held = "";
    return {
      push: (text, found) => {
        const all = held + text;
        const cut = all.lastIndexOf(" ") + 1;
        held = all.slice(cut);
        return this.strip(all.slice(0, cut), found);
      },
      end: (found) => this.strip(held, found),
    };
  }

  stripKnown(text: string, found: (rule: string) => void): string {
    let rest = text;
    for (const secret of this.#known) {
      if (!rest.includes(secret)) continue;
      rest = rest.replaceAll(secret, marker("known-secret"));
      found("known-secret");
    }
    return rest;
  }

  strip(text: string, found: (rule: string) => void): string {
    if (text.length < SHORTEST_SECRET) return text;
    const hide = (match: string, secret: string, rule: string) => {
      if (isPlaceholder(secret)) return match;
      found(rule);
      const start = match.lastIndexOf(secret);
      return match.slice(0, start) + marker(rule) + match.slice(start + secret.length);
    };
    let rest = this.stripKnown(text, found);
    for (const { rule, pattern } of PATTERNS) {
      rest = rest.replace(pattern, (match, group) => hide(match, typeof group === "string" ? group : match, rule));
    }
    return rest.replace(NAMED, (match, name: string, double?: string, single?: string, bare?: string) => {
      const value = double ?? single ?? (bare && /[^A-Za-z_]/.test(bare) ? bare : undefined);
      return value && isCredentialName(name) ? hide(match, value, "credential-name") : match;
    });
  }
}
