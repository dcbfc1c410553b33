/** The URL's fragment says all that a view shows, so that it survives a reload: `#/section/name?query`. */
import { signal } from "@preact/signals";
import { attempt } from "../../../../protocol/errors.ts";

export interface Address {
  section: string;
  name: string | undefined;
  query: Record<string, string>;
}

/** A field that is empty or undefined is left out. */
type Query = Record<string, string | undefined>;

export const address = signal(current());

addEventListener("hashchange", () => {
  address.value = current();
});

function current(): Address {
  const [, section, name = "", query] = /^#?\/?([^/?]*)\/?([^?]*)(.*)/.exec(location.hash) ?? [];
  return {
    section: section || "overview",
    name: (attempt(() => decodeURIComponent(name)) ?? name) || undefined,
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

/** Encodes each value as one segment of a path. */
export function path(fixed: TemplateStringsArray, ...values: string[]): string {
  return String.raw(fixed, ...values.map(encodeURIComponent));
}

export function withQuery(base: string, query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return given.length > 0 ? `${base}?${new URLSearchParams(given)}` : base;
}

/** The present address, with some fields of its query changed. */
export function changed(changes: Query): string {
  return withQuery(location.hash.split("?")[0] || "#/", { ...address.value.query, ...changes });
}

/** Goes to an address without a step in the browser's history. */
export function replace(fragment: string): void {
  history.replaceState(null, "", location.pathname + fragment);
  address.value = current();
}
