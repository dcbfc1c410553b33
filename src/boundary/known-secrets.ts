/** Layer 3: the secrets that we hold. */
import { isObject } from "../../protocol/json.ts";
import type { Config } from "../config/schema.ts";
import { collectorSecrets } from "../telemetry/settings.ts";
import { spellingInFile } from "./files.ts";
import { isPlaceholder } from "./names.ts";
import { Scanner } from "./scanner.ts";

/** A shorter line of a secret may be any file's. */
const SHORTEST_LINE = 32;
/** `--token=X`, `TOKEN=X` and `Authorization: X` as one argument. */
const ASSIGNMENT = /^-{0,2}([\w.-]+)(?:=|: *(?!\/\/))(.+)$/s;

/** Every secret that the configuration holds. */
export function configuredSecrets({ agents, boundary, ...rest }: Config): string[] {
  const names = new Scanner({ secrets: [], keys: boundary.keys });

  function* inText(name: string, value: string): Generator<string> {
    if (names.isCredentialName(name) || name === "key" || name === "bearer") {
      yield value.replace(/^(Bearer|Basic|Token) +/i, "");
    }
    if (!value.includes("://") || !URL.canParse(value)) return;
    const { password, searchParams } = new URL(value);
    yield* [password, new URLSearchParams(`p=${password.replace(/[+&]/g, encodeURIComponent)}`).get("p") ?? ""];
    for (const [key, item] of searchParams) yield* inText(key, item);
  }

  function* inArguments(args: readonly string[]): Generator<string> {
    for (const [index, argument] of args.entries()) {
      const flag = /^--?([\w.-]+)$/.exec(args[index - 1] ?? "")?.[1];
      if (!argument.startsWith("--")) yield* inText(flag ?? "", argument);
      const [, name, value] = ASSIGNMENT.exec(argument) ?? [];
      if (name && value) yield* [...inText(name, value), ...inArguments([value])];
    }
  }

  function* inSettings(value: unknown, name = ""): Generator<string> {
    if (typeof value === "string") yield* inText(name, value);
    else if (Array.isArray(value)) for (const item of value) yield* inSettings(item, name);
    else if (isObject(value)) for (const [key, item] of Object.entries(value)) yield* inSettings(item, key);
  }

  const secrets = [...agents.values()].flatMap(({ auth, headers, env, a2a, mcp, model, inbox, args = [] }) => [
    ...inSettings([auth, headers, env, a2a, mcp, model, inbox?.transport]),
    ...inArguments(args),
  ]);
  const all = new Set([...inSettings(rest), ...collectorSecrets(rest.telemetry), ...secrets]);
  return [...all].filter((secret) => secret && !isPlaceholder(secret));
}

/** A secret as it is, as a file holds it, and line by line, as a log shows it. */
export function spellingsOf(secret: string): string[] {
  if (/^[ -~]*$/.test(secret)) return [secret];
  const lines = secret.split("\n").map((line) => line.trim());
  const telling = lines.filter((line) => line.length >= SHORTEST_LINE && !line.startsWith("-----"));
  return [...new Set([secret, spellingInFile(secret), ...telling])];
}
