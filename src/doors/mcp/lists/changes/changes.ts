import type { Listing } from "../../../../../cards/catalog.ts";
import { toJson } from "../../../../../protocol/json-text/number.ts";
import type { AgentDirectory } from "../../../../agents/directory.ts";
import type { Grants } from "../../../../auth/callers/grants.ts";
import { metaOf } from "../relay.ts";
import type { Scope } from "../scope.ts";
import { LISTS, type List, type Subscriber } from "./subscriber.ts";

/** Notifies subscribers of the changes within their grants, until the returned function is called. */
export function announceChanges(directory: AgentDirectory, subscribers: () => Iterable<Subscriber>): () => void {
  let known = directory.catalog;
  let previewing = agentsWithPreviews(directory);
  const stopChanges = directory.onChange(() => {
    // The whole catalog is compared, because a pool changes with its members.
    const names = new Set([...known.keys(), ...directory.catalog.keys()]);
    const pairs = [...names].map((name) => ({ before: known.get(name), after: directory.catalog.get(name) }));
    const changes = pairs.filter(({ before, after }) => before !== after);
    known = directory.catalog;
    // Previews change no listing, but they take away the tools' `outputSchema`.
    const previewed = previewing;
    previewing = agentsWithPreviews(directory);
    const switched = [...known.keys()].filter((name) => previewed.has(name) !== previewing.has(name));

    const byView = new Map<string, List[]>();
    for (const subscriber of subscribers()) {
      const { scope, grants: oldGrants } = subscriber;
      const { grants } = scope.caller;
      subscriber.grants = grants;
      const view = JSON.stringify([oldGrants.key, grants.key, scope.agent, scope.isHost]);
      const differs = (list: List) =>
        (list === "tools" && switched.some((name) => scope.shows(name) && grants.reveals(name))) ||
        (oldGrants === grants ? changes : pairs).some(
          ({ before, after }) =>
            fingerprint(scope, oldGrants, before, list) !== fingerprint(scope, grants, after, list),
        );
      const lists = byView.get(view) ?? LISTS.filter(differs);
      byView.set(view, lists);
      for (const list of lists) subscriber.listChanged(list);
    }
  });
  const stopNotices = directory.onNotice((notice) => {
    const params = { ...notice.params, _meta: metaOf(notice.params) };
    for (const subscriber of subscribers()) subscriber.onNotice({ ...notice, params });
  });
  return () => {
    stopChanges();
    stopNotices();
  };
}

function agentsWithPreviews(directory: AgentDirectory): Set<string> {
  return new Set([...directory.catalog.keys()].filter((name) => typeof directory.config(name).preview === "number"));
}

/** A string that changes when a caller's view of a list does. For prompts and resources it shows only presence. */
function fingerprint(scope: Scope, grants: Grants, listing: Listing | undefined, list: List): string {
  if (!listing || !scope.shows(listing.name)) return "";
  if (list !== "tools")
    return grants.coversAgent(listing.name) && listing.profile?.mcp?.capabilities?.[list] ? list : "";
  const offers = scope.isHost ? grants.hostOffersOf(listing) : grants.offersOf(listing);
  return offers.map(({ tool }) => toJson(tool)).join();
}
