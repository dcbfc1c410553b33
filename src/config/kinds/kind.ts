/** The extension point for agent kinds, as far as the configuration needs it. `wiring/agents.ts` has their factories. */

import type * as z from "zod";
import type { CommonSettings } from "./common.ts";

export type Path = (string | number)[];

/** Reports a mistake at a place in the settings. */
export type Complain = (path: Path, message: string) => void;

/** What the rest of the gateway may ask about a kind. Code tests these, and never the name of a kind. */
export interface Traits {
  /** It is an MCP server. */
  speaksMcp?: boolean;
  /** Each of its skills is a tool, whose caller waits for the result. */
  hasOnlyTools?: boolean;
  /** Its tools' hints follow from its protocol, and not from its own word. So an idempotent one may be sent again. */
  hasTrueHints?: boolean;
  /** It runs as a child process: it can read this machine, and its work ends when the gateway's process does. */
  isChildProcess?: boolean;
  /** Workers pull its tasks, so a task that waits there costs the gateway nothing. */
  isPulled?: boolean;
  /** It is a workflow: it does its work through steps, each of which is a child task. */
  hasSteps?: boolean;
  /** It only passes work between other agents. Nothing leaves the gateway for it, so it gets no handle. */
  staysInside?: boolean;
  /** Its setting is a function or an object of the program's, which no file can hold. */
  isCode?: boolean;
}

/** A place where one agent's settings name another agent. */
export interface Member {
  agent: string;
  skill?: string;
  path: Path;
  /** Rewrites the reference in place. */
  rewrite(change: (written: string) => string): void;
}

/** What a kind's `check` may know of the whole configuration. */
export interface CheckContext {
  /** Takes a path within the agent's own settings. */
  complain: Complain;
  /** Whether an agent is a workflow, or a pool that has one. */
  hasSteps(agent: string): boolean;
  /** Whether a caller may have this name. With `oauth` any name is possible, since token subjects are not listed. */
  mayBeCaller(name: string): boolean;
}

export interface AgentKind<Name extends string, Shape extends z.ZodRawShape, Agent> extends Traits {
  /** The setting that makes an agent one of this kind. */
  name: Name;
  /** That setting, and the others that only some kinds take. Each is optional. Kinds that lack one refuse it. */
  settings: Shape;
  /** The settings that say where the agent is. When one changes, it is another agent under the same name. */
  address?: readonly string[];
  /** The URL of an agent that is reached over HTTP. Its credentials are sent to this origin alone. */
  url?(agent: Agent): string | undefined;
  /** Narrows the settings that are searched for credentials, which the boundary then strips. By default, all of its own. */
  credentials?(agent: Agent): unknown[];
  /** The agents that it works through. They must exist, must not lead back to it, and come under its `pin`. */
  members?(agent: Agent): Member[];
  /** Its own defaults for settings that every agent has. */
  defaults?: Partial<CommonSettings>;
  /** Checks what the schema of a single setting can't. */
  check?(agent: Agent, context: CheckContext): void;
}

/**
 * Declares an agent kind.
 *
 * @example
 * export const ftpKind = defineKind({ name: "ftp", settings: { ftp: z.url().optional() }, address: ["ftp"] });
 */
export function defineKind<const Name extends keyof Shape & string, Shape extends z.ZodRawShape>(
  kind: AgentKind<Name, Shape, z.output<z.ZodObject<Shape>> & CommonSettings>,
) {
  return kind;
}
