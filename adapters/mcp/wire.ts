import type { JsonObject } from "../../protocol/json.ts";

export interface Exchange {
  signal: AbortSignal;
  /** Sent where the wire has headers. */
  headers?: Record<string, string>;
}

/** Carries JSON-RPC messages to one MCP server, and knows nothing of what they mean. */
export interface Wire {
  /** Whether a server that doesn't know a request may simply stay silent. */
  readonly mayIgnore: boolean;
  /** False once the connection or the server's session is gone, and a new wire is needed. */
  readonly isOpen: boolean;
  /** Sends a request, and gives the response with its id. */
  request(message: JsonObject & { id: number }, exchange: Exchange): Promise<JsonObject>;
  /** Sends a notification or a response. */
  post(message: JsonObject, exchange: Exchange): Promise<void>;
  close(): Promise<void>;
}

/** Opens a wire. `onMessage` hears the server's own requests and notifications. */
export type Dial = (onMessage: (message: JsonObject) => void) => Wire;
