import type { JsonObject } from "../../../protocol/json.ts";

/** What `initialize` settled with a legacy client. */
export interface ClientSession {
  id: string;
  version: string;
  capabilities: JsonObject;
}
