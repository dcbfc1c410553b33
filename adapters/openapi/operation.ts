/** All that a call needs of its operation. It is stored with the skill, so a change to it is drift. */
import type { KeyPlace } from "../../src/auth/upstream/key-place.ts";
import type { HttpRequest } from "../../src/io/http.ts";

export interface Operation {
  method: HttpRequest["method"];
  /** Missing where `baseUrl` is configured. */
  server?: string;
  /** With `{name}` for each parameter, and perhaps a query that never changes. */
  path: string;
  parameters: Parameter[];
  body?: Body;
  accept: string;
  /** The headers of a reply that the document describes, in lower case. */
  replyHeaders: string[];
  keyPlaces?: KeyPlace[];
}

/** How a named value is written. */
export interface Field {
  name: string;
  style?: Style;
  explode?: boolean;
  allowReserved?: boolean;
  /** Without a style, the value is written as this. */
  mediaType?: string;
  /** Whether the value is a file, or a list of files. */
  isFile?: boolean;
}

export interface Parameter extends Field {
  in: keyof typeof STYLES;
  /** Its name among the tool's arguments. */
  argument: string;
}

export interface Body {
  mediaType: string;
  format: "json" | "form" | "multipart" | "text" | "file";
  /** Of a form, the fields that are not written in the default way. */
  fields?: Field[];
}

/** The styles that each location takes. The first is its default. */
export const STYLES = {
  path: ["simple", "label", "matrix"],
  query: ["form", "spaceDelimited", "pipeDelimited", "deepObject"],
  header: ["simple"],
  cookie: ["form"],
} as const;

export type Style = (typeof STYLES)[keyof typeof STYLES][number];

/** The argument that holds the request's body. */
export const BODY = "body";

export const PATH_VARIABLE = /\{([^{}]+)\}/g;

/** What may be the name of a header or a cookie (RFC 9110, 5.6.2). */
export const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
