import { createCard } from "../../../cards/card.ts";
import { callerOf, noSuchAgent, type RequestContext } from "../http/request-context.ts";
import { json } from "../http/respond.ts";

/** An agent's card with every skill, and which of them the admin's own grants cover. It has none until it answers. */
export function showCard(request: RequestContext<{ gatewayId: string }>): Response {
  const { c, services, base } = request;
  const name = c.req.param("agent") ?? "";
  const listing = services.directory.catalog.get(name);
  if (!listing) throw noSuchAgent(name);
  const card =
    listing.profile &&
    createCard({
      name,
      profile: listing.profile,
      url: `${base}/agents/${name}/a2a`,
      skills: listing.offers.map((offer) => ({ id: offer.id, offer })),
      gatewayId: services.gatewayId,
      security: services.settings().callers.cardSecurity,
    });
  const granted = callerOf(request).grants.offersOf(listing);
  return json({ card, granted: granted.map(({ id }) => id) });
}
