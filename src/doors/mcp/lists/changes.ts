import type { Listing } from "../../../../cards/catalog.ts";
import type { Roster } from "../../../routing/roster.ts";
import { LISTS, type List, type Listener } from "./listener.ts";
import { metaOf } from "./relay.ts";
import type { Scope } from "./scope.ts";

/** Tells listeners of what changes within their grants, until the returned function is called. */
export function announceChanges(roster: Roster, listeners: () => Iterable<Listener>): () => void {
  let known = roster.catalog;
  const stopChanges = roster.onChange(() => {
    // The whole catalog is compared, because a pool changes with its members.
    const changes = [...roster.catalog.values()].flatMap((after) => {
      const before = known.get(after.name);
      return before === after ? [] : [{ before, after }];
    });
    known = roster.catalog;

    const byView = new Map<string, List[]>();
    for (const listener of listeners()) {
      const { scope } = listener;
      const view = JSON.stringify([scope.caller.name, scope.agent]);
      const differs = (list: List) =>
        changes.some(({ before, after }) => seen(scope, before, list) !== seen(scope, after, list));
      const lists = byView.get(view) ?? LISTS.filter(differs);
      byView.set(view, lists);
      for (const list of lists) listener.listChanged(list);
    }
  });
  const stopNotices = roster.onNotice((notice) => {
    const params = { ...notice.params, _meta: metaOf(notice.params) };
    for (const listener of listeners()) listener.hear({ ...notice, params });
  });
  return () => {
    stopChanges();
    stopNotices();
  };
}

/** What a listing tells a caller of one list, for comparing. Of prompts and resources it tells only that there are some. */
function seen(scope: Scope, listing: Listing | undefined, list: List): string {
  if (!listing || !scope.shows(listing.name)) return "";
  if (list !== "tools") return scope.offers(listing, list) ? list : "";
  return scope.caller.grants
    .offersOf(listing)
    .map(({ tool }) => JSON.stringify(tool))
    .join();
}
