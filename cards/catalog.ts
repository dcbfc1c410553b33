import { WaybillError } from "../protocol/errors.ts";
import { isVisibleTo, pagesOf } from "../protocol/mcp/apps.ts";
import { type MirroredArgument, mirroredArguments } from "../protocol/mcp/headers.ts";
import type { Tool } from "../protocol/mcp/tool.ts";
import type { Era } from "../protocol/mcp/versions.ts";
import { withoutArguments } from "./fixed.ts";
import { messageTool } from "./message-tool.ts";
import { SEPARATOR, toolNames } from "./names.ts";
import type { Profile, Skill } from "./profile.ts";
import { type Selection, select } from "./selection.ts";

/** The id of the skill that is offered for an agent that lists none. */
export const ASK = "ask";

/** The id of the tool that stands in for those of a server which lists none until a person has connected. */
export const CONNECT = "waybill_connect";

/** A skill as we offer it. */
export interface Offer {
  agent: string;
  /** Its name at the agent's own address, and in grants and settings. */
  id: string;
  /** Its name at the gateway's address: `{agent}__{skill}`. */
  qualifiedName: string;
  skill: Skill;
  /** The skill as a tool, under its name at the agent's own address. */
  tool: Tool;
  mirrored: MirroredArgument[];
  /** The skill as its agent knows it, if some of its arguments are fixed. */
  whole?: Skill;
  /** False for a tool that only a host of MCP Apps, or its page, may see. */
  isForModels: boolean;
}

/** One agent in the catalog. */
export interface Listing {
  name: string;
  /** Missing until the agent has answered once. */
  profile: Profile | undefined;
  /** What may be shown to a model, and so to any caller. */
  offers: readonly Offer[];
  /** What a host of MCP Apps gets in their place. */
  hostOffers: readonly Offer[];
  /** One offer for each skill, whoever it is for. */
  allOffers: readonly Offer[];
  /** For the URI of each page of MCP Apps, the offers that name it. */
  pages: ReadonlyMap<string, readonly Offer[]>;
  /** Offers that are withheld because they changed under a pin. */
  withheld: readonly Offer[];
  /** Warnings for the operator. */
  warnings: string[];
  /** Finds one of `allOffers` by any of its names. */
  offer(name: string): Offer | undefined;
  hostOffer(name: string): Offer | undefined;
}

/** An immutable snapshot of every agent, swapped whole when one changes. */
export type Catalog = ReadonlyMap<string, Listing>;

export function createListing(
  name: string,
  profile: Profile | undefined,
  selection: Selection,
  unaccepted: ReadonlySet<string> = new Set(),
): Listing {
  const own = profile && profile.skills.length === 0 && !profile.mcp ? [ask(name, profile)] : profile?.skills;
  const { skills, warnings } = own ? select(own, profile?.needsLogin ? {} : selection) : { skills: [], warnings: [] };
  const ids = skills.map(({ id }) => id);
  const qualified = toolNames(name + SEPARATOR, ids);
  const local = toolNames("", ids);
  const offerOf = (id: string, declared: Skill, index: number): Offer => {
    const hidden = skills[index]?.hidden;
    const skill = hidden ? withoutArguments(declared, hidden) : { ...declared };
    if (skill.tool && selection.handsOffTo) skill.tool = { ...skill.tool, outputSchema: undefined };
    if (skill.legacyTool && selection.handsOffTo) skill.legacyTool = { ...skill.legacyTool, outputSchema: undefined };
    if (skill.tool && (profile?.mcp || skill.via?.length)) skill.judgesArguments = true;
    // An operation's id may be any text, which clients would not take for a tool's name.
    const toolName = (skill.operation && local[index]) || id;
    const tool = skill.tool ? { ...skill.tool, name: toolName } : { ...messageTool(skill), name: local[index] ?? id };
    const mirrored = mirroredArguments(tool.inputSchema);
    const isForModels = skill.onlyFor !== "hosts" && isVisibleTo("model", tool);
    return {
      agent: name,
      id,
      qualifiedName: qualified[index] ?? id,
      skill,
      tool,
      mirrored,
      isForModels,
      whole: hidden && declared,
    };
  };
  const all = skills.map(({ id, skill }, index) => {
    const offer = offerOf(id, skill, index);
    return { offer, forHosts: skill.hostTool ? offerOf(id, { ...skill, tool: skill.hostTool }, index) : offer };
  });
  const served = all.filter(({ offer }) => !unaccepted.has(offer.skill.id));
  const withheld = all.map(({ offer }) => offer).filter(({ skill }) => unaccepted.has(skill.id));
  const allOffers = served.map(({ offer }) => offer);
  const hostOffers = served.map(({ forHosts }) => forHosts).filter(({ skill }) => skill.onlyFor !== "others");
  const offer = finderOf(allOffers);
  return {
    name,
    profile,
    offers: allOffers.filter(({ isForModels }) => isForModels),
    hostOffers,
    allOffers,
    pages: pagesNamedBy(new Set([...allOffers, ...hostOffers])),
    withheld,
    warnings: [...(profile?.warnings ?? []), ...warnings, ...withheld.map(whyWithheld)],
    offer,
    hostOffer: allOffers.every((one, index) => one === hostOffers[index]) ? offer : finderOf(hostOffers),
  };
}

function finderOf(offers: readonly Offer[]): Listing["offer"] {
  const byName = new Map([
    ...offers.map((offer) => [offer.qualifiedName, offer] as const),
    ...offers.map((offer) => [offer.tool.name, offer] as const),
    ...offers.map((offer) => [offer.id, offer] as const),
  ]);
  return (name) => byName.get(name);
}

function pagesNamedBy(offers: Iterable<Offer>): Listing["pages"] {
  const pages = new Map<string, Offer[]>();
  for (const offer of offers) {
    for (const uri of pagesOf(offer.tool)) {
      const naming = pages.get(uri) ?? [];
      naming.push(offer);
      pages.set(uri, naming);
    }
  }
  return pages;
}

/** An offer as the MCP clients of one era see it. */
export function offerIn(era: Era | undefined, offer: Offer): Offer {
  const { skill, tool } = offer;
  if (era !== "legacy" || !skill.legacyTool) return offer;
  const whole = offer.whole && { ...offer.whole, tool: offer.whole.legacyTool };
  return {
    ...offer,
    whole,
    skill: { ...skill, tool: skill.legacyTool },
    tool: { ...skill.legacyTool, name: tool.name },
  };
}

/** Throws if a withheld offer has this name or, without a name, if any offer is withheld. */
export function refuseWithheld(withheld: readonly Offer[], name?: string): void {
  const offer = withheld.find(({ id, tool, qualifiedName }) =>
    [undefined, id, tool.name, qualifiedName].includes(name),
  );
  if (offer) throw new WaybillError("SKILL_WITHHELD", whyWithheld(offer));
}

function whyWithheld({ qualifiedName }: Offer): string {
  return `${qualifiedName} is withheld: it is new or changed under a pin. An admin can review it at /admin/drift, and accept it with POST /admin/drift/{agent}/accept.`;
}

/** Finds the agent in a name at the gateway's address: `agent__skill`, `agent/skill` or `agent`. */
export function splitName(name: string): { agent: string; skill: string | undefined } {
  const cut = /__|\//.exec(name);
  if (!cut) return { agent: name, skill: undefined };
  return { agent: name.slice(0, cut.index), skill: cut[0] === "/" ? name.slice(cut.index + 1) : name };
}

function ask(name: string, profile: Profile): Skill {
  return {
    id: ASK,
    name: `Ask ${profile.name ?? name}`,
    description: profile.description || `Ask ${name}.`,
    tags: [],
  };
}

/** What stands for the description of an MCP server that gives none. */
export function serverDescription(name: string): string {
  return `The tools of the MCP server ${name}.`;
}
