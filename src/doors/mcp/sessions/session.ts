/** Legacy sessions. What `initialize` settled is written into the session's id, so an abandoned one leaves nothing. */

import * as z from "zod";
import { shortHash } from "../../../../protocol/encoding.ts";
import { WaybillError } from "../../../../protocol/errors.ts";
import { check, isObject, type JsonObject, valueAt } from "../../../../protocol/json.ts";
import { LOG_LEVELS, type McpLogLevel } from "../../../../protocol/mcp/metadata.ts";
import { LEGACY_VERSIONS } from "../../../../protocol/mcp/versions.ts";
import type { Caller } from "../../../auth/callers/caller.ts";
import type { ResourceSource } from "../lists/uris.ts";
import { recentlyUsed } from "./client-state.ts";

export const SESSION_HEADER = "mcp-session-id";

/** What `initialize` settled with a legacy client. */
export interface ClientSession {
  /** It includes the caller's name, so what is kept under it is that caller's alone. */
  id: string;
  version: string;
  capabilities: JsonObject;
}

/** The capabilities that matter to us, one bit each. Ids outlive a release, so add only at the end. */
const CAPABILITIES: [name: string, feature?: string][] = [
  ["elicitation"],
  ["elicitation", "form"],
  ["elicitation", "url"],
  ["sampling"],
  ["sampling", "context"],
  ["sampling", "tools"],
  ["roots"],
];
const FORMAT = /^(([\da-f-]{36})\.([\d-]{10})\.(\d{1,9}))\.([\da-f]{8})$/;

const setLevel = z.object({ level: z.enum(LOG_LEVELS) });

/** The `Mcp-Session-Id` for an `initialize`. It needs no signature: it holds only what a client may claim anyway. */
export function newSessionId(caller: Caller, params: JsonObject): string {
  const version = LEGACY_VERSIONS.find((known) => known === params.protocolVersion) ?? LEGACY_VERSIONS[0];
  const declared = CAPABILITIES.map(([name, feature]) =>
    isObject(valueAt(params.capabilities, feature ? [name, feature] : [name])),
  );
  const bits = declared.reduce((sum, has, bit) => sum + (has ? 1 << bit : 0), 0);
  const settled = `${crypto.randomUUID()}.${version}.${bits}`;
  return `${settled}.${shortHash(settled + caller.name)}`;
}

/** It has an `id` only if we gave the header to this caller. */
export function readHeader(caller: Caller, header: string): { id?: string; version: string; bits: number } {
  const [, settled, random, version = "", bits, checksum] = FORMAT.exec(header) ?? [];
  const isOurs = checksum === shortHash(settled + caller.name);
  return { id: isOurs ? `${random}.${caller.name}` : undefined, version, bits: Number(bits) };
}

/** The little about sessions that their ids can't hold, in this process's memory. `SharedSessions` has it on every node. */
export class Sessions {
  readonly #ended = recentlyUsed<true>();
  readonly #logLevels = recentlyUsed<McpLogLevel>();

  /** Throws the 404 that makes a client initialize again (Streamable HTTP, "Session Management"). */
  find(caller: Caller, header: string): ClientSession {
    const { id, version, bits } = readHeader(caller, header);
    if (!id || this.#ended.get(id)) {
      throw new WaybillError("NOT_FOUND", "There is no such session. Send initialize again, without Mcp-Session-Id.");
    }
    const capabilities: Record<string, JsonObject> = {};
    for (const [bit, [name, feature]] of CAPABILITIES.entries()) {
      if (bits & (1 << bit)) capabilities[name] = feature ? { ...capabilities[name], [feature]: {} } : {};
    }
    return { id, version, capabilities };
  }

  async end(id: string): Promise<void> {
    this.#ended.set(id, true);
    this.#logLevels.delete(id);
  }

  logLevel({ id }: ClientSession): McpLogLevel {
    return this.#logLevels.get(id) ?? "info";
  }

  async setLogLevel(id: string, level: McpLogLevel): Promise<void> {
    this.#logLevels.set(id, level);
  }

  /** Opens a session's GET stream, in place of any that it has. */
  async openStream(_id: string, open: () => Response): Promise<Response> {
    return open();
  }

  /** Brings this node up to date on the session that a request names. */
  recall?(caller: Caller, header: string): Promise<void>;
  /** Notes a subscription that the agent has taken from this node, and its end. */
  subscribed?(id: string, uri: string, source: ResourceSource): Promise<void>;
  unsubscribed?(id: string, uri: string): Promise<void>;
}

/** The level that a `logging/setLevel` asks for. */
export function readLogLevel(params: JsonObject): McpLogLevel {
  return check(setLevel, params, "INVALID_PARAMS", "params").level;
}
