/** The places that a word opens without a separator: in commands, Dockerfiles, programs, SQL and `.netrc` files. */
import { GAP, indentAt } from "../lines.ts";
import { behind, isSpace, type Reader } from "../reader.ts";
import { openingAt, QUOTE } from "../values/quoted.ts";
import { type CredentialNames, ifGenerated, nameOf } from "./names.ts";
import type { Place, PlaceSyntax } from "./place.ts";

/** A prefix that says, without a separator, that a credential follows. */
export interface Lead {
  prefix: string;
  place(reader: Reader, start: number, names: CredentialNames): Place | undefined;
}

export const PASSWORD = nameOf("password", "credential");
const GENERATED_PASSWORD = ifGenerated(PASSWORD);
const TOKEN = nameOf("token", "ambiguous");

const WORD = /[\w.-]{0,64}/y;
const AFTER_NETRC_LOGIN = behind(
  String.raw`(?:machine {1,8}[\w-]{1,64}\.[\w.:-]{1,128}|(?:machine {1,8}[\w.:-]{1,128}|default)${GAP}login {1,8}[^\s\\]{1,64})${GAP}`,
);
const AFTER_SQL_USER = behind(String.raw`\b(?:with|login|encrypted|superuser|(?:user|role) [^\s]{1,64}) `, "i");
const AFTER_SQL_ACCOUNT = behind(String.raw`(?:["'\`]|(?:create|alter) user \S{1,64}) `, "i");
/** The flags that take a credential. Others, such as `--secret`, are often followed by a name or a description. */
const FLAG = /(?:password|token|api-key|client-secret|secret-key|access-key|requirepass)$/;
const NAME = String.raw`([\w.-]{1,64})`;
const AFTER_QUOTED_NAME = behind(`${QUOTE}${NAME}${QUOTE}`);
/** `process.env.NAME`, `ENV["NAME"]` or `getenv("NAME")`, and a space. */
const AFTER_LOOKUP = behind(String.raw`${NAME}(?:${QUOTE}[\])])? `);
/** Settings of Gradle and Redis, which have only a space before their value. */
const DIRECTIVES = ["storePassword ", "keyPassword ", "requirepass ", "masterauth "];

export const LEADS: readonly Lead[] = [
  namedBy("--", "argument", FLAG),
  namedBy("ENV ", "line"),
  namedBy("#define ", "literal"),
  ...DIRECTIVES.map(
    (prefix): Lead => ({
      prefix,
      place: (reader, start) => ({
        name: GENERATED_PASSWORD,
        syntax: "line",
        value: reader.skipSpaces(start + prefix.length),
      }),
    }),
  ),
  ...[",", ", "].flatMap((operator) => stringAfter(operator, AFTER_QUOTED_NAME)),
  ...["|| ", "?? ", "?: ", "or "].flatMap((operator) => stringAfter(operator, AFTER_LOOKUP)),
  { prefix: "define(", place: definition },
  { prefix: "password ", place: afterPassword },
  { prefix: "PASSWORD ", place: afterPassword },
  { prefix: "identified ", place: identifiedBy },
  { prefix: "IDENTIFIED ", place: identifiedBy },
  { prefix: "Bearer ", place: (_, start) => ({ name: TOKEN, syntax: "bearer", value: start + "Bearer ".length }) },
];

/** A lead whose name follows it, and then a space: `ENV NAME value`, `--name value`, `#define NAME "value"`. */
function namedBy(prefix: string, syntax: PlaceSyntax, accepted = /./): Lead {
  return {
    prefix,
    place(reader, start, names) {
      const end = reader.skip(start + prefix.length, WORD);
      if (!isSpace(reader.at(end))) return undefined;
      const word = reader.text.slice(start + prefix.length, end);
      const name = accepted.test(word) ? names.inText(word) : null;
      return name ? { name, syntax, value: reader.skipSpaces(end) } : undefined;
    },
  };
}

/** A string that an operator joins to the name before it: a default in a program, or an argument after its flag. */
function stringAfter(operator: string, named: RegExp): Lead[] {
  const place: Lead["place"] = (reader, start, names) => {
    const word = reader.captured(start, named);
    const name = word === undefined ? null : names.ofField(word);
    return name ? { name: ifGenerated(name), syntax: "literal", value: start + operator.length } : undefined;
  };
  return ['"', "'", "\\"].map((quote) => ({ prefix: operator + quote, place }));
}

/** PHP's `define('NAME', 'value')`. */
function definition(reader: Reader, start: number, names: CredentialNames): Place | undefined {
  const opening = openingAt(reader, reader.skipSpaces(start + "define(".length));
  if (!opening) return undefined;
  const end = reader.skip(opening.end, WORD);
  const name = reader.has(end, `${opening.quote},`) ? names.inText(reader.text.slice(opening.end, end)) : null;
  return name ? { name, syntax: "literal", value: reader.skipSpaces(end + opening.quote.length + 1) } : undefined;
}

/** The word `password` in a `.netrc` file or in SQL, or first on its line, as `grep` or Gradle has it. */
function afterPassword(reader: Reader, start: number): Place | undefined {
  const place = (syntax: PlaceSyntax) => ({
    name: PASSWORD,
    syntax,
    value: reader.skipSpaces(start + "password".length),
  });
  if (reader.text[start] === "P" || reader.follows(start, AFTER_SQL_USER)) return place("literal");
  if (reader.follows(start, AFTER_NETRC_LOGIN)) return place("line");
  return indentAt(reader.text, start) >= 0 ? { ...place("line"), name: GENERATED_PASSWORD } : undefined;
}

/** SQL's `IDENTIFIED BY`, which may name a plugin: `IDENTIFIED WITH caching_sha2_password BY`. */
function identifiedBy(reader: Reader, start: number): Place | undefined {
  const isUpper = reader.text[start] === "I";
  const [withPlugin, by] = isUpper ? ["WITH ", "BY "] : ["with ", "by "];
  let at = start + "identified ".length;
  if (reader.has(at, withPlugin)) at = reader.skip(at + withPlugin.length, WORD) + 1;
  const isSql = reader.has(at, by) && (isUpper || reader.follows(start, AFTER_SQL_ACCOUNT));
  // Oracle takes a password without quotes, up to the statement's semicolon.
  return isSql ? { name: PASSWORD, syntax: "connection", value: reader.skipSpaces(at + by.length) } : undefined;
}
