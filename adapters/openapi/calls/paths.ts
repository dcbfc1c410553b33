/**
 * Keeps a value from leading to another operation, which `exclude`, a grant or a policy may have closed. Encoding is not
 * enough for that: `/users/me` is a path of its own, and many servers and proxies decode `%2F` before they route.
 */
import { matches } from "../../../cards/selection.ts";
import { attempt } from "../../../protocol/errors.ts";
import { type Operation, PATH_VARIABLE } from "../operation.ts";
import { invalid } from "./arguments.ts";

type Endpoint = { method: string; path: string };

interface Template extends Endpoint {
  /** Its segments, with `*` for each parameter. */
  patterns: string[];
  /** How many of its characters are fixed. Of two that match, a server takes the one with more. */
  fixed: number;
}

/** The paths of all operations of a document, whether they are offered or not. */
export class Paths {
  readonly #templates: Template[];

  constructor(endpoints: Endpoint[]) {
    this.#templates = endpoints.map(templateOf);
  }

  /** `filled` is the operation's path with its values, as it is sent. */
  assertOwn(operation: Operation, filled: string): void {
    if (!operation.path.includes("{")) return;
    const own = templateOf(operation);
    const decoded = segmentsOf(attempt(() => decodeURIComponent(filled)) ?? filled);
    const resolved: string[] = [];
    for (const segment of decoded) {
      if (segment === "..") resolved.pop();
      else if (segment !== ".") resolved.push(segment);
    }
    const other = this.#templates.find(
      (one) =>
        one.method === own.method &&
        ((one.fixed > own.fixed && fits(one, decoded)) || (decoded.includes("..") && fits(one, resolved))),
    );
    if (other)
      throw invalid(`With these values, a server may take the path for another: ${other.method} ${other.path}.`);
  }
}

function templateOf({ method, path }: Endpoint): Template {
  const patterns = segmentsOf(path.replace(/[?#].*/s, "").replace(PATH_VARIABLE, "*"));
  return { method, path, patterns, fixed: patterns.join("/").replaceAll("*", "").length };
}

/** Servers differ on case, on backslashes and on empty segments. */
function segmentsOf(path: string): string[] {
  return path.toLowerCase().split(/[/\\]/).filter(Boolean);
}

function fits({ patterns }: Template, segments: string[]): boolean {
  return patterns.length === segments.length && patterns.every((pattern, at) => matches(pattern, segments[at] ?? ""));
}
