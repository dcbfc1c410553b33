export { WaybillError } from "../errors.ts";
export type { HandleClaims, SendHandle } from "./claims.ts";
export { type VerifyOptions, verifyHandle } from "./verify.ts";
