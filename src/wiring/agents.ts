import { WaybillError } from "../../protocol/errors.ts";
import type { AgentDirectory, AgentDirectoryOptions } from "../agents/directory.ts";
import { Link } from "../agents/link.ts";
import { withoutOwnSkills } from "../agents/via.ts";
import { tokensFor } from "../auth/upstream/grants.ts";
import type { AgentConfig } from "../config/agents.ts";
import type { Core } from "../core.ts";
import type { Http } from "../io/http.ts";
import type { Log } from "../io/log.ts";
import { functionAgent } from "../kinds/function.ts";
import { modelAgent } from "../kinds/model/agent.ts";
import { fork } from "../kinds/teams/fork.ts";
import { pipeline } from "../kinds/teams/pipeline.ts";
import type { Platform } from "../platform.ts";

export interface AgentFactoryOptions
  extends Pick<Core, "id" | "settings" | "models" | "board" | "inboxes" | "store" | "keyring" | "egress" | "log"> {
  platform: Platform;
  directory(): AgentDirectory;
}

/** Makes each kind of agent from its settings. Those that speak a protocol are the platform's to make. */
export function agentFactory(options: AgentFactoryOptions): AgentDirectoryOptions["createAgent"] {
  const { id, platform, settings, models, board, inboxes, store, keyring, egress, log, directory } = options;
  return ({ name, config, secrets, ...hooks }) => {
    if (config.model)
      return modelAgent(config, { name, settings, models, board, store, vault: keyring.vault, log, directory });
    if (config.pipeline) return pipeline(config, { name, board, directory });
    if (config.fork) return fork(config, { name, board, directory });
    if (config.inbox) return inboxes.agent(name, config.inbox);

    // The address of a registered agent is not the operator's word, so it passes the guard.
    const http = settings().membership.registered.has(name) ? egress : platform.http;
    const { limits } = settings().config;
    const tokens = tokensFor({ name, config, http, egress, store, vault: keyring.vault });
    secrets.tokens = tokens;
    const link = new Link({ name, config, limits, http: boundHttp(config, platform) ?? http, tokens });
    const withoutSecrets = (line: string) => secrets.withoutGiven(line);
    const ownLog: Log = (level, message, fields) =>
      log(level, settings().boundary.strip(message, { secrets: secrets.follow()() }).value, fields);
    const setup = { name, config, limits, link, http, egress, log: ownLog, withoutSecrets, ...hooks };
    if (config.run) return functionAgent(config.run, setup);
    return config.adapter ?? withoutOwnSkills(platform.createAgent(setup), id);
  };
}

function boundHttp({ binding }: AgentConfig, platform: Platform): Http | undefined {
  if (binding === undefined) return undefined;
  const http = platform.bindingHttp?.(binding);
  if (http) return http;
  throw new WaybillError(
    "INVALID_CONFIG",
    `The binding ${binding} exists on Workers alone. Here, give the agent's own URL.`,
  );
}
