import { toBase64, utf8 } from "../../../protocol/encoding.ts";
import type { HttpRequest } from "../../io/http.ts";

/** Where an API takes its key, if not as `Authorization: Bearer`. */
export type KeyPlace = { in: "header" | "query" | "cookie"; name: string } | { in: "basic" };

export function withKey<Request extends HttpRequest>(request: Request, key: string, place: KeyPlace): Request {
  const withHeader = (name: string, value: string) => ({ ...request, headers: { ...request.headers, [name]: value } });
  switch (place.in) {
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
