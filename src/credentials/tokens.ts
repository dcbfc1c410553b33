import type { Call } from "../handoff/agent.ts";

/** On whose behalf a request goes. The gateway's own requests, such as discovery, have none. */
export type Behalf = Pick<Call, "caller" | "token">;

/** Where one agent's access tokens come from. It fails with `AGENT_UNREACHABLE` or `AGENT_REFUSED`. */
export interface Tokens {
  /** Gives nothing for a request that goes without a token. The signal ends only this wait. */
  get(behalf: Behalf | undefined, signal: AbortSignal): Promise<string | undefined>;
  /** Forgets a token that the agent refused. */
  drop(behalf: Behalf | undefined, token: string): void;
}
