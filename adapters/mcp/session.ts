import { hasCode, WaybillError } from "../../protocol/errors.ts";
import { isObject, type JsonObject, valueAt } from "../../protocol/json.ts";
import { readError } from "../../protocol/jsonrpc.ts";
import { encodeHeaderValue } from "../../protocol/mcp/headers.ts";
import { ENVELOPE, LEGACY_VERSIONS, MODERN_VERSION } from "../../protocol/mcp/versions.ts";
import { PRODUCT } from "../../protocol/product.ts";
import type { Dial, Exchange, Wire } from "./wire.ts";

/** How long a server that may ignore `server/discover` has to answer it, before it is taken for a legacy one. */
const PROBE_MS = 2000;

/**
 * One connection to an MCP server, in the era that it speaks. Results stay raw JSON: the SDK's client
 * would refuse a whole list over one odd tool, and can't say which call a server's request belongs to.
 */
export class Session {
  /** The server's `initialize` or `server/discover` result. */
  greeting: JsonObject = {};
  readonly #name: string;
  readonly #wire: Wire;
  #version: string | undefined = MODERN_VERSION;
  #lastId = 0;

  static async open(
    name: string,
    dial: Dial,
    { signal, changed }: { signal: AbortSignal; changed(): void },
  ): Promise<Session> {
    let session = new Session(name, dial, changed);
    try {
      if (await session.#discover(signal)) return session;
      // Some legacy servers exit on a first request that isn't `initialize`.
      if (!session.isOpen) session = new Session(name, dial, changed);
      await session.#initialize(signal);
      return session;
    } catch (error) {
      await session.close();
      // Whatever broke, no work was sent yet.
      throw hasCode(error, "OUTCOME_UNKNOWN") ? new WaybillError("AGENT_UNREACHABLE", error.message) : error;
    }
  }

  private constructor(name: string, dial: Dial, changed: () => void) {
    this.#name = name;
    this.#wire = dial(({ id, method }) => {
      if (method === "notifications/tools/list_changed") changed();
      if (id === undefined) return;
      const answer = method === "ping" ? { result: {} } : { error: { code: -32601, message: "Method not found" } };
      this.#post({ id, ...answer }, AbortSignal.timeout(PROBE_MS)).catch(() => {});
    });
  }

  get isOpen(): boolean {
    return this.#wire.isOpen;
  }

  async request(method: string, params: JsonObject, { signal, headers }: Exchange): Promise<JsonObject> {
    const isModern = this.#version === MODERN_VERSION;
    const envelope = {
      [ENVELOPE.version]: MODERN_VERSION,
      [ENVELOPE.clientInfo]: PRODUCT,
      [ENVELOPE.capabilities]: {},
    };
    const sent = isModern ? { ...params, _meta: { ...(isObject(params._meta) && params._meta), ...envelope } } : params;
    const named = typeof params.name === "string" && { "mcp-name": encodeHeaderValue(params.name) };
    const mirrored = isModern && { ...headers, "mcp-method": method, ...named };
    const { result, error } = await this.#wire.request(
      { jsonrpc: "2.0", id: ++this.#lastId, method, params: sent },
      { signal, headers: { ...this.#versionHeader, ...mirrored } },
    );
    if (error)
      throw new WaybillError("AGENT_ERROR", `${this.#name} answered with an error: ${readError(error).message}`);
    if (isObject(result)) return result;
    throw new WaybillError("INVALID_AGENT_RESPONSE", `${this.#name} gave no JSON-RPC result. Is it an MCP server?`);
  }

  close(): Promise<void> {
    return this.#wire.close();
  }

  async #discover(signal: AbortSignal): Promise<boolean> {
    const patience = this.#wire.mayIgnore ? AbortSignal.any([signal, AbortSignal.timeout(PROBE_MS)]) : signal;
    try {
      this.greeting = await this.request("server/discover", {}, { signal: patience });
    } catch (error) {
      if (signal.aborted || hasCode(error, "AGENT_UNREACHABLE")) throw error;
    }
    const versions = this.greeting.supportedVersions;
    return Array.isArray(versions) && versions.includes(MODERN_VERSION);
  }

  async #initialize(signal: AbortSignal): Promise<void> {
    this.#version = undefined;
    const hello = { protocolVersion: LEGACY_VERSIONS[0], capabilities: {}, clientInfo: PRODUCT };
    try {
      this.greeting = await this.request("initialize", hello, { signal });
    } catch (error) {
      // A modern server that was only slow to start refuses the handshake.
      this.#version = MODERN_VERSION;
      if (hasCode(error, "AGENT_ERROR") && (await this.#discover(signal))) return;
      throw error;
    }
    this.#version = LEGACY_VERSIONS.find((version) => version === valueAt(this.greeting, ["protocolVersion"]));
    if (!this.#version)
      throw new WaybillError("INVALID_AGENT_RESPONSE", `${this.#name} speaks no MCP version that we know.`);
    await this.#post({ method: "notifications/initialized" }, signal);
  }

  #post(message: JsonObject, signal: AbortSignal): Promise<void> {
    return this.#wire.post({ jsonrpc: "2.0", ...message }, { signal, headers: this.#versionHeader });
  }

  get #versionHeader(): Record<string, string> {
    return this.#version ? { "mcp-protocol-version": this.#version } : {};
  }
}
