/** How fast text is stripped, against one combined regular expression of the same rules. Run `npm run build` first. */
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { cpus } from "node:os";
import { Scanners } from "../dist/src/boundary/stripping/scanner.js";
import { SHAPES } from "../dist/src/boundary/text/shapes/shapes.js";

const ROUNDS = 5;
const SLOW_LENGTH = 300_000;

const ordinary = ["hono", "undici", "yaml", "jose", "express"].flatMap((name) => {
  const folder = new URL(`../node_modules/${name}/`, import.meta.url);
  const files = readdirSync(folder, { recursive: true }).filter((file) => /\.(js|ts|md|json)$/.test(file));
  return files.sort().map((file) => readFileSync(new URL(file, folder), "utf8"));
});

// The rules that aren't in the table are given in a simpler form, which favours the expression.
const combined = new RegExp(
  [
    `(?<![\\w-])(?:${SHAPES.map(({ prefix, body }) => prefix.replaceAll(".", "\\.") + body.source).join("|")})`,
    "-----BEGIN [A-Z ]{0,40}PRIVATE KEY-----[^-]{32,16384}",
    "://[\\w.%+-]{0,128}:[^\\s/@]{1,2048}@",
    `(?:[Pp]assword|PASSWORD|[Ss]ecret|SECRET|[Tt]oken|TOKEN|[Kk]ey|KEY|[Cc]ookie|[Aa]uthorization)["']? ?[:=] ?(?:"[^"\\n]{4,8192}"|\\S{6,8192}$)`,
  ].join("|"),
  "gm",
);

const secrets = Array.from({ length: 500 }, () => randomBytes(24).toString("base64url"));
const plain = new Scanners({ secrets: [] }).for();
const knowing = new Scanners({ secrets }).for();
const prefixed = new Scanners({ secrets: [], patterns: [{ name: "own", pattern: "\\bacme_[a-z0-9]{24}" }] }).for();
const unprefixed = new Scanners({
  secrets: [],
  patterns: [{ name: "own", pattern: "[0-9]{3}-[0-9]{2}-[0-9]{4}" }],
}).for();

const slowUnits = [
  ...["\neyJ-", "\\neyJ-", "eyJaaaaaaaaa.", "://a:", "://a:b@", ":", "=", "a:", "-", "-----BEGIN PRIVATE KEY-----"],
  ...["password=", " password=", "password: a\n", "?token=", ";Password=", 'password="', 'password:"${a}",', "ey="],
  ...["token: abcdefgh\n", "Cookie: ", "Authorization: a ", '"_secret":', '"_secret":[', " Bearer aaaaaaaaaaaaaaaa"],
  ...[" --password ", " -u a:", "name: a\nvalue: ", " TOKEN=aaaa"],
  ...["A_KEY=", " A_KEY=a1b2c3d4e5f6", "(password=", '"password="password=', 'password="""', "password: `"],
  ...["<password>", "<password><![CDATA[", '<a name="password"><value>', "value=", "default=", '">', "password: |\n"],
  ...[
    "data:\n",
    "data:\n  a: b\n",
    '"data":{',
    '"kind":"Secret","metadata":{',
    "kind: Secret\n",
    "stringData:\n a: b\n",
  ],
  ...["&token=a1b2c3d4", "://a?token=a1b2c3d4", "a.b:5432:a:a:", "machine a.b password ", "PASSWORD '", "ENV A_KEY "],
  ...["define('A_KEY',", "IDENTIFIED BY ", "{password: a1,", "password = abcdef\n", "1234567890123456|", "abc1Q~", "_"],
  ...[" abcdef_", "~", "|", "%", ">", "[stripped:a-token:", 'password: "Open the door"', "a_key: a\n", "-password="],
  ...["\\npassword=", "\\tpassword=", "/:_password=", "Authorization: a|", " password ", "\\tENV A_KEY "],
  ...['"password","', "token || '", "A_KEY_2=", "A_KEY_B_KEY_1:", "requirepass ", "#define A_KEY ", "\npassword a"],
  ...["a:b@tcp(", "://a:b/", "secrets:\n", "secrets:\n a: b\n", "- value: ", "- value: a\n", "key:", "jwt:{key:"],
  ...[
    "a-1-1-1-1-1-1-1-1-1-value:",
    "password: &a ",
    " A_KEY=aB~'|",
    ";Password=a`B~",
    " Password=a1;",
    "password:'a\\",
  ],
  ...["-----END PRIVATE KEY-----", `\n${"a1".repeat(32)}\n-----END PRIVATE KEY-----`, "a\0"],
  ...SHAPES.flatMap(({ prefix }) => [prefix, ` ${prefix}`, ` ${prefix}${"a1".repeat(9)}`]),
];
const repeated = (unit) => [Buffer.from(unit.repeat(SLOW_LENGTH / unit.length)).toString()];
const job = (name, texts, strip) => ({ name, texts, strip, best: 0 });
const by = (scanner) => (text) => scanner.strip(text);

const ours = job("ordinary text", ordinary, by(plain));
const baseline = job("  one combined expression", ordinary, (text) => text.replace(combined, "[stripped]"));
const variants = [
  job("  with 500 known secrets", ordinary, by(knowing)),
  job("  with a pattern that has a prefix", ordinary, by(prefixed)),
  job("  with a pattern that has none", ordinary.slice(0, 200), by(unprefixed)),
  job(
    "  as strings of 12 characters",
    ordinary.slice(0, 500).flatMap((text) => text.match(/.{12}/gs) ?? []),
    by(plain),
  ),
];
const slow = [
  ...slowUnits.map((unit) => job(JSON.stringify(unit), repeated(unit), by(plain))),
  job("known secrets, cut short", repeated(secrets.map((secret) => secret.slice(0, -1)).join("")), by(knowing)),
];

for (let round = 0; round < ROUNDS; round++) {
  for (const each of [ours, baseline, ...variants, ...slow]) {
    const before = process.cpuUsage();
    for (const text of each.texts) each.strip(text);
    const { user, system } = process.cpuUsage(before);
    each.best = Math.max(each.best, each.texts.reduce((sum, text) => sum + text.length, 0) / (user + system));
  }
}

const print = ({ name, best }) =>
  console.log(
    `${name.padEnd(40)}${best.toFixed(0).padStart(5)} MB/s ${(best / baseline.best).toFixed(2).padStart(6)}x ${(best / ours.best).toFixed(2).padStart(6)}x`,
  );
console.log(`Node ${process.version}, ${cpus()[0]?.model}. Best of ${ROUNDS}, by CPU time.`);
console.log("Ratios are to the combined expression, then to the scanner on ordinary text.");
for (const each of [ours, baseline, ...variants]) print(each);
console.log(`The slowest of ${slow.length} texts made to be slow:`);
for (const each of slow.sort((a, b) => a.best - b.best).slice(0, 10)) print(each);
