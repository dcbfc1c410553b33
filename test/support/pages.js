import { bearer } from "./clients.js";

/** Reads a gateway's own routes, each on a connection that no restart can leave stale. */
export function pagesOf(url) {
  return async (path, key) => (await fetch(url + path, { headers: { ...bearer(key), connection: "close" } })).json();
}
