import type { Listing } from "../../../../cards/catalog.ts";
import { isObject, type JsonObject, valueAt } from "../../../../protocol/json.ts";
import type { Caller } from "../../../auth/callers/caller.ts";
import type { Callers } from "../../../auth/callers/callers.ts";
import { Grants } from "../../../auth/callers/grants.ts";
import { agentOf, callerOf } from "../../http/request-context.ts";
import type { McpRequest } from "../services.ts";

/** What an MCP server may offer beside its tools. */
export type Feature = "prompts" | "resources" | "completions";

/** What one caller sees at one address: a single agent, or at `/mcp` all of them. */
export class Scope {
  readonly services: McpRequest["services"];
  /** Missing at `/mcp`. */
  readonly agent: string | undefined;
  #login: { caller: Caller; under: Callers | undefined };

  constructor(request: McpRequest) {
    this.services = request.services;
    this.#login = { caller: callerOf(request), under: undefined };
    this.agent = agentOf(request);
  }

  /** With the grants that it has now, since a listener's scope outlives a reload. */
  get caller(): Caller {
    const { callers } = this.services.settings();
    const { caller, under } = this.#login;
    if (under === callers) return caller;
    this.#login = { caller: callers.renew(caller) ?? { ...caller, grants: new Grants([]) }, under: callers };
    return this.#login.caller;
  }

  /** Waits for the first try of the agents in view, since only they can say what they offer. */
  async settle(): Promise<void> {
    const { directory } = this.services;
    await (this.agent === undefined ? directory.fullCatalog() : directory.listing(this.agent).catch(() => {}));
  }

  shows(agent: string): boolean {
    return this.agent === undefined || this.agent === agent;
  }

  /** A grant of single skills opens nothing but those, and a pool has only its members' tools. */
  offers({ name, profile }: Listing, feature: Feature, ...option: string[]): boolean {
    if (!this.shows(name) || !this.caller.grants.coversAgent(name) || this.services.directory.config(name).pool)
      return false;
    const declared = valueAt(profile?.mcp?.capabilities, [feature, ...option]);
    return declared === true || isObject(declared);
  }

  /** The agents in view that offer a feature, or an option of it, in the order of the configuration. */
  providers(feature: Feature, ...option: string[]): string[] {
    const listings = [...this.services.directory.catalog.values()];
    return listings.filter((listing) => this.offers(listing, feature, ...option)).map(({ name }) => name);
  }

  ask(agent: string, method: string, params: JsonObject, signal: AbortSignal): Promise<JsonObject> {
    return this.services.inquire({ method, params }, { agent, caller: this.caller, signal });
  }
}
