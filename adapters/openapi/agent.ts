import type { Profile } from "../../cards/profile.ts";
import { dataOf } from "../../protocol/a2a/model.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { isObject } from "../../protocol/json.ts";
import type { Agent, AgentSetup } from "../../src/agents/agent.ts";
import type { Link } from "../../src/agents/link.ts";
import { sharedProfile } from "../../src/agents/shared-catalog.ts";
import { urlOf } from "../../src/config/agents.ts";
import { checkedArguments } from "./calls/arguments.ts";
import { reportOf } from "./calls/reply.ts";
import { requestFor } from "./calls/request.ts";
import { DocumentFiles, type OpenFile } from "./document/files.ts";
import type { Operation } from "./operation.ts";
import { profileOf } from "./skills/profile.ts";

/** An HTTP API as an agent: the operations of its OpenAPI document are its skills. */
export function openApiAgent(setup: AgentSetup, openFile: OpenFile | undefined): Agent {
  const { name, config } = setup;
  const files = new DocumentFiles(setup, openFile);
  let profile: Promise<Profile> | undefined;
  let named: { origin: string; link: Link } | undefined;

  /** Only a document that is a file, and so the operator's own, may name the server where no setting does. */
  function linkTo({ origin }: URL): Link {
    if (urlOf(config)) return setup.link;
    if (named?.origin !== origin) named = { origin, link: setup.link.with({ url: origin }) };
    return named.link;
  }

  return {
    async describe(signal) {
      if (!profile || (await files.haveChanged(signal))) {
        profile = profileOf(files.reader(signal), setup).then(sharedProfile);
      }
      return profile;
    },
    async *send({ skill, parts }, call) {
      if (!skill?.tool || !skill.operation) {
        throw new WaybillError("UNKNOWN_SKILL", `${name} takes only calls to its operations.`);
      }
      const operation = skill.operation as Operation;
      const given = dataOf(parts);
      const args = checkedArguments(skill.tool, isObject(given) ? given : {});
      const request = await requestFor(operation, args, { config, call });
      const link = linkTo(request.url);
      const response = await link.request(request, call);
      yield await reportOf(response, { name, link, operation, tool: skill.tool, url: request.url });
    },
    forget: (principal) => named?.link.forget(principal),
  };
}
