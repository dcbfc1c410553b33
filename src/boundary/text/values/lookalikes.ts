/** Values under a credential's name that are not credentials: references, constants, selectors and labels. */
import { anyOf, type Name, wordsOf } from "../places/names.ts";

const LONGEST_LOOKALIKE = 1024;

/** Says where a secret is: a URL, a path, a file, a variable. */
const LOCATION =
  /^(?:[a-z][a-z0-9+]{1,15}:\/\/|(?:urn|arn|npm|workspace|file|env|vault|secret|classpath):\S|[.~]{1,2}\/|\/[a-z._-]{2,16}\/|\/[a-z_-]+$|#\/|[A-Z]:\\|%\w+%[\\/]|[$:@][a-z_]+$|\$[a-z]+[A-Z][A-Za-z]*$|\$env:|\$\([a-z]{2,16}(?: |$)|(?:process\.env|os\.environ|var|local|secrets|env)\.\w)/;
const FILE = /^[\w./-]+\.(?:pem|key|crt|p12|pfx|pub|json|ya?ml|txt|csv|pdf|png|jpe?g|gif|webp|svg|zip|html?|[jt]s|py)$/;
/** Says what kind of thing it is: a version range, a rule of validation, a flag, a rate, a type. */
const KIND =
  /^(?:(?:required|nullable)\||0x[\da-f]{1,8}$|\d+\/[smhd]\b|[~^>=<]{0,2}\d{1,4}\.[\dx]{1,4}\.[\dx]|(?:str(?:ing)?|bytes|number|integer|bool(?:ean)?|object|array|text|hidden|true|false|null|nil|none|undefined|unknown|required|optional|enabled|disabled)$)/i;
/** Says how to come by a secret, or that one is hidden. */
const ADVICE =
  /^(?:(?:get|use|ask|run|add|see|put|set|fill|choose|provide|change)(?:[-_ ][a-z]+){2,}|[\w -]*(?:openssl[-_ ]rand|random[-_ ](?:string|value))[\w -]*|\([a-z ]+\))$/i;
export const TEMPLATE =
  /\$\{[\w{ ]|\{\{[- .\w]|[#$][{(][A-Za-z_][\w. -]+[})]|\{(?:[a-z_][\w.]*|\d?)\}|%\(\w+\)s|<%|\{% /;
/** A regular expression that a password must match. */
export const PATTERN =
  /^\/?\^?(?:\(\?[=!]\.[*{]|\(?\[\^?(?:a-z|A-Z|0-9)|a-zA-Z|A-Za-z)|^\/?\^.{0,256}(?:[\]).]|\\[dwS])(?:\{\d+,?\d*\}|[+*])\)?\$(?:\/[a-z]{0,3})?$/;
/** What SOPS, Jasypt, Spring and Ansible have encrypted, so that it may be committed. */
export const CIPHERTEXT = /^(?:ENC\[[A-Z\d_]{3,16},|ENC\([\w+/=]{16}|\{cipher\}|\$ANSIBLE_VAULT;)/;
export const CONSTANT = /^(?:[\w@-]{1,32}[/.:]){0,4}[A-Z]{1,32}(?:_[A-Z]{1,32}\d{0,3}){1,8}$/;
const NAME_CHARACTERS = /^[A-Za-z_\s/.:@[\]-]+$/;
/** A key of a translation or a path in code: `auth.errors.password`. */
const DOTTED_PATH = /^(?=.*(?:pass|secret|token|key|auth|label|error))[a-z_]+(?:\.[a-z_]+)+$/i;
/** A private name, a module or a class that is about a credential: `_reset_token`, `V1SecretProjection`. */
const SYMBOL =
  /^[_.][a-z\d_.]*(?:password|secret|token)$|^(?:[A-Z][a-z\d]+)+(?:Secret|Token)(?:[A-Z][a-z]+)+(?<!Password|Key)$/;
const SELECTOR =
  /^(?:[a-z]*[#.](?=.*(?:[a-z][-_A-Z][a-z]|pass|pw|secret|token|key))[A-Za-z][A-Za-z_ >.#-]*\d?$|(?:css|xpath|id|name|text|data-[a-z-]+)=|[\w#.-]+ > [#.a-z])/;
/** A selector by an attribute, in CSS or XPath, has enough punctuation to look generated. */
const ATTRIBUTE_SELECTOR = /^(?:[\w#. >-]{0,64}\[[a-z-]{2,32}[*^$~]?=.{1,128}\]|\.?\/\/[a-z*]{1,16}[[/])/;
const REFERENCES = [LOCATION, FILE, TEMPLATE, ATTRIBUTE_SELECTOR, PATTERN];

/** Words in small letters, joined as in the name of a resource. */
export const RESOURCE_NAME = /^[a-z][a-z\d]*(?:[-.][a-z\d]+)+$/;
/** The secrets that programs are given as values. Any other `…Secret` is as often the name of a Kubernetes Secret. */
const GIVEN_SECRET = /(?:^|client|consumer|app|api|jwt|session|cookie|signing|shared|hmac|webhook|token|auth) ?secret$/;
const NAMES_A_RESOURCE = /-(?:tls|certs?|admin|auth|creds|credentials|config)$/;
const KEY_WITHIN_SECRET = /(?:id|name|user|password|token|url) secret key$/;
const ENDS_IN_CREDENTIAL_WORD = /^[A-Za-z_.-]*(?:password|secret|key|token|credentials|creds|tls|cert)$/i;

/** "Password" in languages that write it in plain Latin letters. Other languages are recognised by their letters. */
const TRANSLATED_PASSWORD = new RegExp(
  `${anyOf(`
    passwor?t passwuert kennwort wachtwoord wachtwurd wagwoord passord adgangskode kodeord l[oø]senord salasana parool
    parol[aei]? mot.de.passe contrase(?:n|ny)a contrasinal clave senha palavra.(?:passe|chave) pasahitza? has[lł]o heslo
    geslo lozinka zaporka jelszo sifre slaptazodis cyfrinair pasfhocal facal.faire ger.tremen pasvorto fjalekalimi?
    (?:kata.?)?sandi kata.?laluan nenosiri nywila hudyat iphasiwedi furaha mat.khau`)}(?![a-z])`,
  "i",
);
/** With a capital, as a label has it: the words for a password, a secret, a key and a token. */
const LABEL_WORD =
  /(?:(?:^|[- ]|api)(?:pass(?:word|phrase|code)|secre?t[oa]?|key|credentials?)|segre[dt]o|sekret|geheim(?:nis)?|hemlighet|hemmelighed|salaisuus|titok|rahasia|sleutel|nyckel|avain|klucz|kulcs|chave|chiave|anahtar|kunci|token|jeton)\W{0,2}$/i;
/** Words as a label spells them, with a capital first and none within. */
export const CAPITALIZED = /^(?=.*\p{Ll})(?!.*\p{Ll}\p{Lu})\p{Lu}[\p{L}\p{M}'’ -]+[.:?*…]{0,3}$/u;
const OTHER_SCRIPT = /(?!\p{Script=Latin})\p{L}/u;
const ACCENTED = /(?![A-Za-z])\p{L}/u;
const ACCENTS = /\p{M}/gu;
/** A word of a password: it mixes letters with digits. */
const MIXED_WORD = /\p{Script=Latin}[^\s\w]?\d|\d[A-Za-z]{3}|\p{L}\d{1,8}$/u;
const SENTENCE =
  /^[^\p{L}\d]{0,3}\p{Lu}[\p{L}'’-]*[,.:!]? |(?:^| )(?:the|an?|your|is|of|to|for|must|not|be|or|if|password|token)(?: |$)|[.?!:]$/u;
const ESCAPE = /\\{1,8}u([\da-fA-F]{4})/g;

/** Whether a value that doesn't look generated is one of the things that programs keep under a credential's name. */
export function isLookalike(value: string, name: Name): boolean {
  if (value.length > LONGEST_LOOKALIKE) return false;
  return (
    KIND.test(value) ||
    ADVICE.test(value) ||
    isConstant(value, name) ||
    SELECTOR.test(value) ||
    isPointer(value, name) ||
    isLabel(value)
  );
}

/** Whether a value says where a secret is or what it must be like, or has a gap for it. Each may look generated. */
export function isReference(value: string): boolean {
  return REFERENCES.some((reference) => reference.test(value));
}

/** Whether words with spaces between them read as a label or a message, in any language, and not as a passphrase. */
export function isProse(value: string): boolean {
  return value.includes(" ") && SENTENCE.test(value) && !MIXED_WORD.test(value.slice(value.lastIndexOf(" ")));
}

/** A constant repeats its name: `CLIENT_SECRET = "client_secret"`, `RESET_PASSWORD = "[Auth] Reset Password"`. */
function isConstant(value: string, name: Name): boolean {
  if (CONSTANT.test(value) || DOTTED_PATH.test(value) || SYMBOL.test(value)) return true;
  const said = wordsOf(value);
  if (said === "" || !NAME_CHARACTERS.test(value)) return false;
  if (` ${name.words}`.endsWith(` ${said}`) || said.replaceAll(" ", "") === name.words.replaceAll(" ", "")) return true;
  const [saidWords, namedWords] = [said.split(" "), name.words.split(" ")];
  const hasAll = (words: string[], others: string[]) =>
    others.length > 1 && others.every((word) => words.includes(word));
  return hasAll(saidWords, namedWords) || hasAll(namedWords, saidWords);
}

/** A chart names the Secret that holds a value, and the key within it: `dbSecret: pg-main`, `secretKey: password`. */
function isPointer(value: string, { words, isVariable }: Name): boolean {
  if (isVariable) return false;
  if (KEY_WITHIN_SECRET.test(words) && RESOURCE_NAME.test(value)) return true;
  if (words.endsWith("secret key")) return value !== "secret" && ENDS_IN_CREDENTIAL_WORD.test(value);
  if (!words.endsWith("secret") || !RESOURCE_NAME.test(value)) return false;
  return NAMES_A_RESOURCE.test(value) || (words.endsWith(" secret") && !GIVEN_SECRET.test(words));
}

function isLabel(value: string): boolean {
  const text = value.replace(ESCAPE, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)));
  if (MIXED_WORD.test(text)) return false;
  if (OTHER_SCRIPT.test(text) || (ACCENTED.test(text) && (text.includes(" ") || CAPITALIZED.test(text)))) return true;
  const plain = text.normalize("NFD").replace(ACCENTS, "");
  return TRANSLATED_PASSWORD.test(plain) || (CAPITALIZED.test(text) && LABEL_WORD.test(plain));
}
