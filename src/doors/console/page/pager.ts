import { h } from "./dom.ts";
import { count } from "./widgets.ts";

export interface PagerOptions {
  /** The view's address, without its query. */
  address: string;
  query: URLSearchParams;
  noun: string;
}

export function pager({ total, nextPageToken }: { total: number; nextPageToken?: string }, options: PagerOptions) {
  const { address, query, noun } = options;
  const link = (text: string, token?: string) => {
    const target = new URLSearchParams(query);
    if (token) target.set("pageToken", token);
    else target.delete("pageToken");
    return h("a", { class: "button", key: text, href: `${address}?${target}` }, text);
  };
  return h(
    "div",
    { class: "pager", key: "pager" },
    h("span", { class: "muted" }, count(total, noun)),
    query.has("pageToken") && link("Latest"),
    nextPageToken && link("Older", nextPageToken),
  );
}
