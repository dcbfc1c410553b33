export { listAgents } from "./agents.ts";
export { call } from "./call.ts";
export { listTasks } from "./tasks.ts";
export { showTrail } from "./trail.ts";
