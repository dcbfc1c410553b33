import type { Config } from "../config/schema.ts";
import { isCredentialName } from "./names.ts";

/** Layer 3: every secret that the configuration holds. */
export function configuredSecrets({ agents, callers = {} }: Config): string[] {
  const secrets = Object.values(callers).map(({ key }) => key);
  for (const { auth, headers, env, a2a, mcp } of agents.values()) {
    const url = new URL(a2a ?? mcp ?? "about:blank");
    const named = [...Object.entries({ ...headers, ...env }), ...url.searchParams];
    const values = named.filter(([name]) => isCredentialName(name)).map(([, value]) => value);
    secrets.push(...values.map((value) => value.replace(/^(Bearer|Basic) /i, "")), url.password, auth?.bearer ?? "");
  }
  return secrets;
}
