import { Callers } from "./access/callers.ts";
import { ContextBoundary } from "./boundary/boundary.ts";
import { configuredSecrets } from "./boundary/known-secrets.ts";
import type { BoundaryPolicy } from "./boundary/settings.ts";
import type { Config } from "./config/schema.ts";
import type { Route } from "./routing/route.ts";

/** One configuration, with all that is made of it. Parts of the gateway ask for the current one each time. */
export class Settings {
  readonly config: Config;
  readonly boundary: ContextBoundary;
  readonly callers: Callers;

  /** `secrets` are the gateway's own, which the configuration doesn't hold. */
  constructor(config: Config, secrets: readonly string[]) {
    this.config = config;
    this.boundary = new ContextBoundary([...configuredSecrets(config), ...secrets], config.boundary);
    this.callers = new Callers(config);
  }

  /** Where a secret may cross on a route. That holds only for a skill that was called by name. */
  allowance(route: Route | undefined): Omit<BoundaryPolicy["allow"][number], "skill"> | undefined {
    if (route?.by !== "skill") return undefined;
    const lines = this.config.agents.get(route.agent)?.boundary.allow.filter(({ skill }) => skill === route.skill);
    return (
      lines && { arguments: lines.flatMap((line) => line.arguments), result: lines.flatMap((line) => line.result) }
    );
  }
}
