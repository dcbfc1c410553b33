export type { Profile, Skill } from "../cards/profile.ts";
export type { Part } from "../protocol/a2a/model.ts";
export { createGateway, type Gateway, type GatewayOptions } from "./gateway.ts";
export type { Agent, Call, Remote, Report } from "./handoff/agent.ts";
export type { AgentFunction, AgentRequest } from "./handoff/function-agent.ts";
export type { Http } from "./handoff/http.ts";
export type { Sealed } from "./handoff/seal.ts";
export type { Log } from "./log.ts";
export {
  type Handoff,
  type HandoffAnswer,
  type HandoffResult,
  type Middleware,
  type Next,
  Refusal,
} from "./middleware/middleware.ts";
export type { Platform } from "./platform.ts";
export type { AgentStatus } from "./routing/roster.ts";
export type { Alarm } from "./tasks/scheduler.ts";
export type { Store } from "./tasks/store.ts";
