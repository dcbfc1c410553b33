/** Layer 2: the names under which text is a credential. */

/** Last words that make a credential of any name. They count when run together too: `PGPASSWORD`, `apikey`. */
const ENDING =
  /(?:pass(?:word|wd|phrase)s?|secret|authorization|cookie|credentials?|token|secretkeybase|(?:api|access|secret|private|signing|encryption|vault|master|account|license|subscription|auth|servicerole)key|apikeys|(?:db|smtp|mysql|redis|mail|admin|user)(?:pass|pwd))$/;
/** Tokens that mark a place, count text or name a coin, and open nothing. */
const HARMLESS_TOKEN =
  /(?:^| )(?:page|next|prev|previous|continuation|continue|pagination|paging|cursor|sync|delta|progress|resume|resumption|cancel|cancellation|idempotency|max|min|per|first|last|start|end|stop|eos|bos|pad|unk|sep|cls|mask|design|base|quote|native)(?: ?page)? ?token$/;
/** A question or a switch: `hasPassword`, `useToken`. */
const SWITCH = /^(?:is|has|use|uses|with|show|hide|allow|include|requires?|needs?|enable|disable|forgot) /;
const AMBIGUOUS = /(?:token|cookie|credentials?|authorization)$/;
const HEADERS = ["cookie", "authorization"] as const;
const PLAINLY_A_TOKEN = /(?:access|auth|api|refresh|bearer|session|bot|secret|private)token$/;
/** The last two letters of all that `ENDING` matches. */
const LAST_LETTERS = "rd wd se ds es et on ie al ls en ey ys ss".split(" ");

const LONGEST_NAME = 128;
const MOST_REMEMBERED = 4096;

/** Stands in for a secret, so there is nothing to hide: `${API_KEY}`, `<token>`, `****`, or a marker of ours. */
const PLACEHOLDER =
  /^(?:[A-Za-z]{1,16} )?(?:\$\{[^}]*\}|\$[A-Z_][A-Z\d_]*|\$\([^)]*\)|%\w+%|%[sv]|\{\{[^}]*\}\}|\{\w+\}|<[^>]*>|\[(?:stripped|held):[\w-]+\]|(?:[a-z]{1,8}[-_]){0,3}(?:[*xX•…-]{3,}|…)|[*xX.…]*|[\w-]{0,24}(?:\.\.\.|…))$/;
const INSTRUCTION =
  /^(?:[a-z]{1,16} )?(?:[a-z]{1,8}[-_])?(?:(?:your|insert|replace|enter)[-_ ][a-z_ -]+|your[a-z]+|[a-z_ -]+[-_ ]here|\[?(?:redacted|placeholder|change[-_]?me|todo|example)\]?)$/i;
const LONGEST_PLACEHOLDER = 256;

export interface Name {
  text: string;
  /** Programs use it for other things too: a parser's `token`, the `credentials` option of fetch. */
  ambiguous: boolean;
  /** The header whose syntax its value has. */
  header?: "cookie" | "authorization";
}

/** A name without its case and separators. */
export function squash(name: string): string {
  return name.toLowerCase().replace(/[-_. ]/g, "");
}

export function isCredentialName(name: string): boolean {
  const tail = name.slice(-LONGEST_NAME);
  if (!ENDING.test(squash(tail))) return false;
  const words = tail
    .replace(/([a-z\d])(?=[A-Z])/g, "$1 ")
    .replace(/[^A-Za-z\d]+/g, " ")
    .trim()
    .toLowerCase();
  return !HARMLESS_TOKEN.test(words) && !SWITCH.test(words);
}

export function isPlaceholder(value: string): boolean {
  if (value.length > LONGEST_PLACEHOLDER) return false;
  return PLACEHOLDER.test(value) || (value.length > 3 && INSTRUCTION.test(value));
}

/** The built-in names and an operator's `keys`, which match whole names in any case and with any separators. */
export class CredentialNames {
  readonly #keys: ReadonlySet<string>;
  readonly #lastLetters = new Uint8Array(1024);
  readonly #remembered = new Map<string, Name | null>();

  constructor(keys: readonly string[]) {
    this.#keys = new Set(keys.map(squash));
    for (const ending of [...LAST_LETTERS, ...keys, ...this.#keys])
      this.#lastLetters[pairBefore(ending, ending.length)] = 1;
  }

  has(name: string): boolean {
    return (this.mayEndAt(name, name.length) && isCredentialName(name)) || this.#isKey(name);
  }

  /** A quick test that rules out most names in a text. */
  mayEndAt(text: string, end: number): boolean {
    return this.#lastLetters[pairBefore(text, end)] === 1;
  }

  inText(text: string): Name | null {
    let name = this.#remembered.get(text);
    if (name === undefined) {
      if (this.#remembered.size === MOST_REMEMBERED) this.#remembered.clear();
      // A slice would keep alive the whole text that it was cut from.
      const copy = text.split("").join("");
      name = this.#describe(copy);
      this.#remembered.set(copy, name);
    }
    return name;
  }

  #describe(text: string): Name | null {
    // ODBC's spelling. In capitals or small letters it is the working directory.
    if (text === "Pwd" || this.#isKey(text)) return { text, ambiguous: false };
    if (!isCredentialName(text)) return null;
    const word = squash(text);
    const header = HEADERS.find((name) => word.endsWith(name));
    return { text, ambiguous: AMBIGUOUS.test(word) && !PLAINLY_A_TOKEN.test(word), header };
  }

  #isKey(name: string): boolean {
    return this.#keys.size > 0 && this.#keys.has(squash(name));
  }
}

/** Five bits of each of two characters, which leaves out their case. */
function pairBefore(text: string, end: number): number {
  return ((text.charCodeAt(end - 2) & 31) << 5) | (text.charCodeAt(end - 1) & 31);
}
