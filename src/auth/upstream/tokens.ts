import { hasCode, WaybillError } from "../../../protocol/errors.ts";

const NO_TOKEN = "NO_TOKEN";

/** On whose behalf a request goes. The gateway's own requests, such as discovery, have none. */
export interface Behalf {
  caller: string;
  /** The caller's OAuth access token, if it came with one. It is only ever exchanged, never sent to an agent. */
  token?: string;
}

/** Where one agent's access tokens come from. It fails with `AGENT_UNREACHABLE` or `AGENT_REFUSED`. */
export interface Tokens {
  /** Gives nothing for a request that goes without a token. The signal ends only this wait. */
  get(behalf: Behalf | undefined, signal: AbortSignal): Promise<string | undefined>;
  /** Forgets a token that the agent refused. */
  drop(behalf: Behalf | undefined, token: string): void;
  /** Gives, each time it is asked, the latest tokens that the agent has been shown on someone's behalf. */
  shown(behalf: Behalf | undefined): () => readonly string[];
}

export function noToken(message: string): WaybillError {
  return new WaybillError("AGENT_REFUSED", message, { reason: NO_TOKEN });
}

/** Such a refusal is not the agent's, and says nothing about what it speaks. */
export function isNoToken(error: unknown): error is WaybillError {
  return hasCode(error, "AGENT_REFUSED") && error.reason === NO_TOKEN;
}
