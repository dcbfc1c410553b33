import { WaybillError } from "../errors.ts";

export type A2aVersion = "1.0" | "0.3";

/** Parses an `A2A-Version` header. The patch number is ignored (§3.6). */
export function parseVersion(asked: string | undefined): A2aVersion | undefined {
  if (!asked) return undefined;
  if (/^1\.0(\.|$)/.test(asked)) return "1.0";
  if (/^0\.3(\.|$)/.test(asked)) return "0.3";
  throw new WaybillError("VERSION_NOT_SUPPORTED", "This address speaks A2A 1.0 and 0.3. Send A2A-Version: 1.0.");
}
