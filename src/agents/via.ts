/** A skill lists the gateways that it came through, so that gateways which list each other don't do so without end. */

import { revise } from "../io/documents.ts";
import type { Store } from "../tasks/store.ts";
import type { Agent } from "./agent.ts";

/** How other gateways know this one. Addresses and keys change, so it is a random name kept with the records. */
export function gatewayIdOf(store: Store): Promise<string> {
  return revise(store, "gateway", async (shelves) => {
    const shelf = shelves.shelf<string>("gateway");
    const known = await shelf.get("id");
    if (known) return known;
    const id = crypto.randomUUID();
    await shelf.put("id", id);
    return id;
  });
}

/** The same agent, less the skills that are our own come back. */
export function withoutOwnSkills(agent: Agent, gatewayId: string): Agent {
  return {
    ...agent,
    async describe(signal) {
      const profile = await agent.describe(signal);
      return { ...profile, skills: profile.skills.filter(({ via }) => !via?.includes(gatewayId)) };
    },
  };
}
