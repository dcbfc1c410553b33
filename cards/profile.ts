import type { JsonObject } from "../protocol/json.ts";
import type { Tool } from "../protocol/mcp/tool.ts";

/** One thing that an agent can do. */
export interface Skill {
  /** The agent's own name for it. */
  id: string;
  name: string;
  description: string;
  tags: string[];
  examples?: string[];
  inputModes?: string[];
  outputModes?: string[];
  /** Present where the skill takes arguments by a schema rather than a free message. */
  tool?: Tool;
  /** What a host of MCP Apps gets in place of `tool`, where the server tells them apart. */
  hostTool?: Tool;
  /** Set if the server lists it only for hosts of MCP Apps, or only for other clients. */
  onlyFor?: "hosts" | "others";
  /** Whether the tool runs only as a task of MCP 2025-11-25. */
  needsTask?: boolean;
  /** Set if the agent judges the tool's arguments. A schema can't tell us all that it takes. */
  judgesArguments?: boolean;
  /** Set where an MCP server of both eras has the tool only in a legacy session. */
  isLegacyOnly?: boolean;
  /** The tool as such a server lists it in a legacy session, if it has other schemas there. */
  legacyTool?: Tool;
  /** The HTTP request that a call becomes. No caller sees it, but a change to it is drift. */
  operation?: object;
  /** The gateways that it came through. */
  via?: string[];
}

/** Parses a skill's `via`, which another gateway wrote. */
export function readVia(value: unknown): string[] | undefined {
  return Array.isArray(value) ? value.filter((id) => typeof id === "string") : undefined;
}

export interface CardExtension {
  uri: string;
  description?: string;
  required?: true;
  params?: JsonObject;
}

/** An agent's description of itself, in any protocol: a card without its addresses and signatures. */
export interface Profile {
  name?: string;
  description?: string;
  version?: string;
  provider?: { organization: string; url: string };
  documentationUrl?: string;
  iconUrl?: string;
  inputModes?: string[];
  outputModes?: string[];
  skills: Skill[];
  /** An A2A agent's extensions, other than ours. */
  extensions?: CardExtension[];
  /** What an MCP server offers beside its tools. */
  mcp?: {
    capabilities: JsonObject;
    instructions?: string;
    /** What a host of MCP Apps gets in place of `instructions`. */
    hostInstructions?: string;
    /** Whether part of the profile is from a legacy session. */
    differsByEra?: boolean;
  };
  /** Set if the agent describes itself only to a person who has connected, so that this profile is of our making. */
  needsLogin?: boolean;
  /** Warnings for the operator, such as why a skill is withheld. */
  warnings?: string[];
}
