import type { Name } from "./names.ts";

/** Decides where an unquoted value ends. A `literal` has quotes, and an `assignment` is any other `name: value`. */
export type PlaceSyntax =
  | "assignment"
  | "literal"
  | "query"
  | "connection"
  | "npmrc"
  | "flow"
  | "argument"
  | "line"
  | "element"
  | "url"
  | "pgpass"
  | "bearer";

export interface Place {
  name: Name;
  syntax: PlaceSyntax;
  /** Where the value begins, or its opening quote. */
  value: number;
  /** Where the name begins, for an assignment. */
  key?: number;
  /** No space lies around the `=`, as in a `.env` file or a command. */
  isTight?: boolean;
}

/** A `:`, `=` or `>`, and where the name before it ends. */
export interface Sign {
  separator: number;
  end: number;
  /** The name's last letters, as `endingAt` encodes them. */
  ending: number;
}
