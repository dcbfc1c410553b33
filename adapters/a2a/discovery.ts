import { CARD_PATH, type ForeignCard, foreignCardSchema } from "../../protocol/a2a/card.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { check } from "../../protocol/json.ts";
import type { AgentSetup } from "../../src/handoff/agent.ts";

export interface Discovery {
  card: ForeignCard;
  endpoint: URL;
  tenant: string | undefined;
  warnings: string[];
}

/** Finds an agent's card, given its base address, its endpoint or the card's own URL. */
export async function discover({ name, link }: AgentSetup, address: URL, signal: AbortSignal): Promise<Discovery> {
  for (const url of cardUrls(address)) {
    const headers = { accept: "application/json", "a2a-version": "1.0" };
    const response = await link.request({ url, method: "GET", headers, signal });
    if (response.status === 200 && !response.header("content-type")?.includes("html")) {
      const card = check(foreignCardSchema, await link.json(response), "INVALID_AGENT_RESPONSE", `card of ${name}`);
      return { card, ...chooseEndpoint(name, card, address, url) };
    }
    response.discard();
    if (![200, 400, 404, 405, 406].includes(response.status)) throw link.statusError(response);
  }
  throw new WaybillError(
    "AGENT_REFUSED",
    `${name} has no A2A card at its address. If it is an MCP server, use mcp instead of a2a.`,
  );
}

/** The well-known path below the address, then below each path above it. */
function cardUrls(address: URL): URL[] {
  if (address.pathname.endsWith(".json")) return [address];
  const steps = address.pathname.split("/").filter(Boolean);
  const bases = [...steps.map((_, index) => `/${steps.slice(0, steps.length - index).join("/")}`), ""];
  return bases.map((base) => new URL(base + CARD_PATH + address.search, address));
}

/** The card gives the path, but the operator's origin wins: a card must not steer calls and credentials elsewhere. */
function chooseEndpoint(name: string, card: ForeignCard, address: URL, cardUrl: URL): Omit<Discovery, "card"> {
  const interfaces = card.supportedInterfaces ?? [{ url: card.url ?? "", protocolBinding: "JSONRPC" }];
  const chosen = interfaces.find(({ protocolBinding = "JSONRPC" }) => protocolBinding.toUpperCase() === "JSONRPC");
  if (!chosen || !URL.canParse(chosen.url, cardUrl.href)) {
    throw new WaybillError("INVALID_AGENT_RESPONSE", `The card of ${name} offers no JSON-RPC interface.`);
  }
  const claimed = new URL(chosen.url || address, cardUrl);
  const endpoint = new URL(address.origin);
  endpoint.pathname = claimed.pathname;
  endpoint.search = claimed.search || address.search;
  const warnings =
    claimed.origin === address.origin ? [] : ["Its card names another origin; calls go to the configured one."];
  return { endpoint, tenant: chosen.tenant || undefined, warnings };
}
