import type { Listing } from "../../../../cards/catalog.ts";
import type { AgentDirectory } from "../../../agents/directory.ts";
import type { Grants } from "../../../auth/callers/grants.ts";
import { LISTS, type List, type Subscriber } from "./listener.ts";
import { metaOf } from "./relay.ts";
import type { Scope } from "./scope.ts";

/** Tells listeners of what changes within their grants, until the returned function is called. */
export function announceChanges(directory: AgentDirectory, listeners: () => Iterable<Subscriber>): () => void {
  let known = directory.catalog;
  const stopChanges = directory.onChange(() => {
    // The whole catalog is compared, because a pool changes with its members.
    const names = new Set([...known.keys(), ...directory.catalog.keys()]);
    const pairs = [...names].map((name) => ({ before: known.get(name), after: directory.catalog.get(name) }));
    const changes = pairs.filter(({ before, after }) => before !== after);
    known = directory.catalog;

    const byView = new Map<string, List[]>();
    for (const listener of listeners()) {
      const { scope, grants: had } = listener;
      const { name, grants } = scope.caller;
      listener.grants = grants;
      const view = JSON.stringify([name, scope.agent]);
      const differs = (list: List) =>
        (had === grants ? changes : pairs).some(
          ({ before, after }) => seen(scope, had, before, list) !== seen(scope, grants, after, list),
        );
      const lists = byView.get(view) ?? LISTS.filter(differs);
      byView.set(view, lists);
      for (const list of lists) listener.listChanged(list);
    }
  });
  const stopNotices = directory.onNotice((notice) => {
    const params = { ...notice.params, _meta: metaOf(notice.params) };
    for (const listener of listeners()) listener.hear({ ...notice, params });
  });
  return () => {
    stopChanges();
    stopNotices();
  };
}

/** What a listing tells a caller of one list, for comparing. Of prompts and resources it tells only that there are some. */
function seen(scope: Scope, grants: Grants, listing: Listing | undefined, list: List): string {
  if (!listing || !scope.shows(listing.name)) return "";
  if (list !== "tools")
    return grants.coversAgent(listing.name) && listing.profile?.mcp?.capabilities?.[list] ? list : "";
  return grants
    .offersOf(listing)
    .map(({ tool }) => JSON.stringify(tool))
    .join();
}
