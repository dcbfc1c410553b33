/** Recognises the names of credentials, and the placeholders that stand in for their values. */
import { ANY_MARKER } from "../../markers/markers.ts";

/**
 * What a value must be like to be a secret under a name.
 * - `credential`: anything but a lookalike, such as a label or a constant.
 * - `ambiguous`: like a token. Programs use the name for other things too: a parser's `token`, fetch's `credentials`.
 * - `key`: generated. The name is as often that of a key to look something up by, or points to a secret.
 * - `declared`: anything but a placeholder, since an operator or a Kubernetes Secret says so.
 */
export type NameKind = "credential" | "ambiguous" | "key" | "declared";

export interface Name {
  text: string;
  /** In lower case, with spaces between them. */
  words: string;
  kind: NameKind;
  /** It is in capitals, as an environment variable is. */
  isVariable: boolean;
}

/** The source of a regular expression that matches any of some words, which whitespace separates. */
export const anyOf = (words: string) => `(?:${words.trim().split(/\s+/).join("|")})`;

/** Last words that make a credential of any name. They count when run together too: `PGPASSWORD`, `apikey`. */
const ENDING =
  /(?:pass(?:word|wd|phrase)s?|secret|authorization|cookie|credentials?|token|secretkeybase|(?:api|access|secret|private|signing|encryption|vault|master|account|license|subscription|auth|servicerole)key|apikeys|(?:db|smtp|mysql|redis|mail|admin|user)(?:pass|pwd)|requirepass)$/;
/** Tokens that grant no access: they mark a position, make a request idempotent, count text or name a coin. */
const HARMLESS_TOKEN = new RegExp(
  `(?:^| )${anyOf(`
    page next prev previous continuation continue pagination paging cursor sync delta skip scroll forward backward
    starting after before offset bookmark checkpoint watch lock idempotent marker change progress resume resumption cancel cancellation idempotency idempotence dedup
    deduplication concurrency max min per first last start end stop eos bos pad unk sep cls mask design base quote
    native`)}(?: ?page)? ?token$|^(?:client ?request|creation) ?token$`,
);
/** The idempotency key of AWS. Spelled `client_token`, it is a credential of Vault or Akamai. */
const CLIENT_TOKEN = /^[Cc]lientToken$/;
/** A question or a switch: `hasPassword`, `useToken`. */
const SWITCH = /^(?:is|has|use|uses|with|show|hide|allow|include|requires?|needs?|enable|disable|forgot|should) /;
/** The name of a secret that is kept elsewhere, as a chart gives it. */
const POINTER = /(?:^| )existing |(?:^| )(?:tls|ssl|ca|certs?|certificate|pull|credentials?|from|external) secret$/;
const AMBIGUOUS = /(?:token|cookie|credentials?|authorization)$/;
/** An action or an error, whose value is more often a route or a message. */
const EVENT = /(?:^| )(?:reset|change|update|set|get|invalid|incorrect|missing|no|weak|empty) (?:password|secret)$/;
const PLAINLY_A_TOKEN = /(?:access|auth|api|refresh|bearer|session|bot|secret|private)token$/;
/** Short forms, which are a credential's name at the end of a variable, and may be one elsewhere. */
const SHORT_PASSWORD = /(?:^| )pass$| pwd?$/;
const KEY_ENDING = /.key$|(?:^| )(?:auth|creds)$| (?:pat|salt)$/;
/** One of several variables for the same kind of credential: `API_KEY_2`, `JWT_SECRET_OLD`, `TOKEN_GITHUB`. */
const VARIANT = String.raw`(?:_KEY|SECRET|TOKEN|PASSWORD|_PASS)(\d{1,2}|(?:_[A-Z\d]{1,16}){1,3})`;
const ENDS_VARIANT = new RegExp(`${VARIANT}$`);
const AFTER_VARIANT = new RegExp(`(?<=${VARIANT})`, "y");
/** Words for what describes a credential and may look generated too: `SECRET_ID`, `PASSWORD_HASH`. */
const ATTRIBUTE = new RegExp(
  `(?:^| )${anyOf(`
    u?u?id guid kid sid arn ur[il] endpoint host domain path file dir name label alias ref prefix suffix header field
    param type version etag hash hashed digest checksum sha\\d* md5 fingerprint thumbprint pub public address addr
    contract mint program account owner user username tenant project issuer audience algorithm alg regexp? pattern
    format chars characters charset alphabet encrypted`)}s?(?: |$)`,
);
/** Keys that are public, or only used for lookups. */
const HARMLESS_KEY = new RegExp(
  `(?:^| )(?:public|publishable) |(?:^| )${anyOf(`
    pub public idempotency idempotence dedupe? deduplication cache partition sort range row object foreign unique
    lookup shard site host gpg pgp websocket s3 kms`)} ?key$|^primary key$`,
);
/** More lookup keys. But a variable with such a name, like `AZURE_STORAGE_KEY`, holds a service's key. */
const RECORD_KEY = new RegExp(
  `(?:^| )${anyOf(`
    file blob image asset upload storage bucket path item record entity entry document doc node parent child group
    message thread event job task run issue project resource index hash map field column data state query next prev
    previous start end last evaluated continuation page cursor source target destination correlation business lock
    request transaction input output search redis trace translation component style collection`)} ?key$`,
);
/** The last three letters of every built-in name. */
const LAST_LETTERS = "ord swd ase rds wds ses ret ion kie ial als ken key eys ass pwd uth eds pat alt _pw".split(" ");

export const MARKED_PREFIX = "_secret";
/** Keys that begin as marked ones do, and name a service or another word: `_secretsManager`, `_secretary`. */
const NAMES_A_THING = /^_secret(?:s?[-_]?(?:[Mm]anager|[Cc]lient|[Pp]rovider|[Ss]ervice)|s[A-Z]|ar[iy]|e|i[ov])/;

const [ZERO, CAPITAL_Z] = [48, 90];
const LONGEST_NAME = 128;
const MAX_CACHED = 4096;

/** `${API_KEY}`, `%TOKEN%`, `{{ secret }}`, `<token>`, `__PASSWORD__`, `[api key]`. */
const SLOT =
  /\$\{[^}]*\}+|\$[A-Z_][A-Z\d_]*|\$\([^)]*\)|%\w+%|%env\([\w:]+\)%|%(?:\(\w+\))?[sv]|\{\{[^}]*\}\}|\{\w*\}|<[^>]*>|__[A-Z_]+__|\[[A-Za-z_ -]+\]/;
/** `****`, `sk-xxxx`, `eyJhb...`, a UUID of zeros. */
const MASK = /(?:[a-z]{1,8}[-_]){0,3}(?:[*xX•…-]{3,}|…)|[*xX.…]*|[0-]{16,}|[\w-]{0,24}(?:\.\.\.|…)/;
/** Stands in for a secret, so there is nothing to hide. A scheme such as `Bearer` may come before it. */
const PLACEHOLDER = new RegExp(`^(?:[A-Za-z]{1,16} )?(?:${SLOT.source}|${ANY_MARKER}|${MASK.source})$`);
/** Tells the reader what to put there: `your-api-key`, `generate-with-openssl-rand`, `CHANGE_ME`. */
const INSTRUCTION = new RegExp(
  `^(?:[a-z]{1,16} )?(?:[a-z]{1,8}[-_])?(?:${[
    `${anyOf("your insert replace enter generate paste change[-_]?me change[-_]?this")}(?:[-_ ]{1,2}(?:[a-z]+\\d{0,2}|\\d{1,3}))+`,
    "your[a-z]+",
    "[a-z_ -]+[-_ ](?:here|placeholder|change[-_]?me)",
    "redacted|placeholder|(?:change|replace)[-_ ]?(?:me|this)|todo|tbd|example|not[-_ ]set",
  ].join("|")})$`,
  "i",
);
const LONGEST_PLACEHOLDER = 256;

/** A name without its case and separators. */
function squash(name: string): string {
  return name.toLowerCase().replace(/[-_. ]/g, "");
}

export function wordsOf(name: string): string {
  return name
    .replace(/([a-z\d])(?=[A-Z])/g, "$1 ")
    .replace(/[^A-Za-z\d]+/g, " ")
    .trim()
    .toLowerCase();
}

/** Whether a name is a credential's, whatever its value. */
export function isCredentialName(name: string): boolean {
  const tail = name.slice(-LONGEST_NAME);
  if (!ENDING.test(squash(tail)) || CLIENT_TOKEN.test(tail)) return false;
  const words = wordsOf(tail);
  return !HARMLESS_TOKEN.test(words) && !SWITCH.test(words) && !POINTER.test(words);
}

/** Whether a key marks its whole value as secret. */
export function isMarkedKey(key: string): boolean {
  return key.startsWith(MARKED_PREFIX) && !NAMES_A_THING.test(key);
}

/** Whether a name is that of something about a secret, such as its id or its hash. */
export function isAttribute(name: string): boolean {
  return ATTRIBUTE.test(wordsOf(name));
}

export function isPlaceholder(value: string): boolean {
  if (value.length > LONGEST_PLACEHOLDER) return false;
  return PLACEHOLDER.test(value) || (value.length > 2 && INSTRUCTION.test(value));
}

export function nameOf(text: string, kind: NameKind): Name {
  return { text, words: wordsOf(text), kind, isVariable: text === text.toUpperCase() };
}

/** The same name, for a place that is too weak a clue unless its value looks generated. */
export function ifGenerated(name: Name): Name {
  return { ...name, kind: "key" };
}

/** The built-in names and an operator's `keys`, which match whole names in any case and with any separators. */
export class CredentialNames {
  readonly #keys: ReadonlySet<string>;
  readonly #lastLetters = new Uint8Array(1 << 15);
  readonly #cache = new Map<string, Name | null>();

  constructor(keys: readonly string[]) {
    this.#keys = new Set(keys.map(squash));
    for (const ending of LAST_LETTERS) this.#lastLetters[endingAt(ending, ending.length)] = 1;
    // Any separator may come before the last two letters of an operator's key.
    for (const key of [...keys, ...this.#keys]) {
      for (let first = 0; first < 32; first++)
        this.#lastLetters[(first << 10) | (endingAt(key, key.length) & 1023)] = 1;
    }
  }

  /** Whether a name is a credential's, whatever its value. */
  has(name: string): boolean {
    return (this.mayEndAt(name, name.length) && isCredentialName(name)) || this.#isKey(name);
  }

  /** A quick test that rules out most names in a text. */
  mayEndAt(text: string, end: number): boolean {
    if (this.hasEnding(endingAt(text, end))) return true;
    const last = end > 0 ? text.charCodeAt(end - 1) : 0;
    return last >= ZERO && last <= CAPITAL_Z && endsVariant(text, end);
  }

  /** Whether some name, other than a variable with a suffix, has these last letters. */
  hasEnding(ending: number): boolean {
    return this.#lastLetters[ending] === 1;
  }

  /** Returns the name if some value would be a secret under it, and otherwise null. */
  inText(text: string): Name | null {
    if (text.length > LONGEST_NAME) return this.inText(text.slice(-LONGEST_NAME));
    let name = this.#cache.get(text);
    if (name === undefined) {
      if (this.#cache.size === MAX_CACHED) this.#cache.clear();
      // A slice would keep alive the whole text that it was cut from.
      const copy = text.split("").join("");
      const kind = this.#isKey(copy) ? "declared" : kindOf(copy);
      name = kind ? nameOf(copy, kind) : null;
      this.#cache.set(copy, name);
    }
    return name;
  }

  /** As `inText`, for the key of a field. */
  ofField(key: string): Name | null {
    return this.mayEndAt(key, key.length) || this.#isKey(key) ? this.inText(key) : null;
  }

  #isKey(name: string): boolean {
    return this.#keys.size > 0 && this.#keys.has(squash(name));
  }
}

function endsVariant(text: string, end: number): boolean {
  AFTER_VARIANT.lastIndex = end;
  return AFTER_VARIANT.test(text);
}

function kindOf(text: string): NameKind | undefined {
  // This is ODBC's spelling. In capitals or small letters it is the working directory.
  if (text === "Pwd") return "credential";
  const words = wordsOf(text);
  const isVariable = text === text.toUpperCase();
  if (isCredentialName(text)) {
    const word = squash(text);
    const isAmbiguous = AMBIGUOUS.test(word) ? !PLAINLY_A_TOKEN.test(word) : EVENT.test(words);
    return isAmbiguous ? "ambiguous" : "credential";
  }
  if (SWITCH.test(words)) return undefined;
  if (SHORT_PASSWORD.test(words)) return isVariable && words.includes(" ") ? "credential" : "ambiguous";
  if (text === "KEY" || words.endsWith("secret")) return "key";
  const isHarmless = HARMLESS_KEY.test(words) || (!isVariable && RECORD_KEY.test(words));
  if (KEY_ENDING.test(words)) return isHarmless ? undefined : "key";
  const suffix = isVariable ? ENDS_VARIANT.exec(text)?.[1] : undefined;
  return suffix && !isAttribute(suffix) ? kindOf(text.slice(0, -suffix.length)) && "key" : undefined;
}

/** Five bits of each of the three characters before `end`, which leaves out their case. */
export function endingAt(text: string, end: number): number {
  if (end < 2) return 0;
  const first = end > 2 ? text.charCodeAt(end - 3) & 31 : 0;
  return (first << 10) | ((text.charCodeAt(end - 2) & 31) << 5) | (text.charCodeAt(end - 1) & 31);
}
