export { WaybillError } from "../errors.ts";
export type { Job, JobFunction } from "./job.ts";
export { type WorkOptions, work } from "./work.ts";
