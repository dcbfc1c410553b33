import { WaybillError } from "../../../protocol/errors.ts";
import type { Config } from "../../config/schema.ts";

export function isLoopback(host: string): boolean {
  return /^(localhost|(::ffff:)?127(\.\d{1,3}){3}|::1|\[::1\])$/.test(host);
}

/**
 * Refuses a request with an unknown `Host`. Otherwise any web page could reach a gateway on its
 * visitor's machine, by pointing a name of its own there (DNS rebinding).
 */
export function checkHost({ publicUrl, listen, allowedHosts }: Config, host: string): void {
  const name = host.toLowerCase().replace(/:\d+$/, "");
  if (isLoopback(name) || name === listen.host || allowedHosts.includes(name) || allowedHosts.includes(host)) return;
  if (publicUrl !== undefined && name === new URL(publicUrl).hostname) return;
  throw new WaybillError("FORBIDDEN", `The host ${name} is not ours. To allow it, add it to allowedHosts.`);
}

/** Refuses a request that a web page of another origin made. */
export function checkOrigin({ publicUrl, allowedOrigins }: Config, origin: string, host: string): void {
  if (allowedOrigins.includes(origin) || origin.replace(/^https?:\/\//, "") === host) return;
  if (publicUrl !== undefined && origin === new URL(publicUrl).origin) return;
  throw new WaybillError("FORBIDDEN", `The origin ${origin} is not allowed. To allow it, add it to allowedOrigins.`);
}
