import { toBase64, utf8 } from "../../../protocol/encoding.ts";
import type { HttpRequest } from "../../io/http.ts";

/** Where an API takes its key. */
export type KeyPlace =
  { in: "header" | "query" | "cookie"; name: string } | { in: "basic" | "bearer"; name?: undefined };

/** A key with a colon is a user and a password. Any other goes to the first place that is not for those. */
export function withKey<Request extends HttpRequest>(request: Request, key: string, places: KeyPlace[]): Request {
  const place = places.find((one) => (one.in === "basic") === key.includes(":")) ?? places[0] ?? { in: "bearer" };
  const withHeader = (name: string, value: string) => ({ ...request, headers: { ...request.headers, [name]: value } });
  switch (place.in) {
    case "bearer":
      // A key may bring its own scheme, as in `Token KEY`.
      return withHeader("authorization", key.includes(" ") ? key : `Bearer ${key}`);
    case "header":
      return withHeader(place.name.toLowerCase(), key);
    case "basic":
      // A key without a password is the user's name, as at Stripe.
      return withHeader("authorization", `Basic ${toBase64(utf8(key.includes(":") ? key : `${key}:`))}`);
    case "cookie": {
      const cookie = `${place.name}=${key.replace(/[^!#-+\--:<-[\]-~]/gu, encodeURIComponent)}`;
      return withHeader("cookie", [request.headers.cookie ?? [], cookie].flat().join("; "));
    }
    case "query": {
      const url = new URL(request.url);
      url.search += `${url.search ? "&" : ""}${encodeURIComponent(place.name)}=${encodeURIComponent(key)}`;
      return { ...request, url };
    }
  }
}
