import { dataOf } from "../../protocol/a2a/model.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { isObject } from "../../protocol/json.ts";
import type { Agent, AgentSetup } from "../../src/agents/agent.ts";
import type { Link } from "../../src/agents/link.ts";
import { urlOf } from "../../src/config/agents.ts";
import { checkedArguments } from "./calls/arguments.ts";
import type { Paths } from "./calls/paths.ts";
import { reportOf } from "./calls/reply.ts";
import { requestFor } from "./calls/request.ts";
import { DocumentFiles, type OpenFile } from "./document/files.ts";
import type { Operation } from "./operation.ts";
import { type DescribedApi, describeApi } from "./skills/profile.ts";

/** An HTTP API as an agent: the operations of its OpenAPI document are its skills. */
export function openApiAgent(setup: AgentSetup, openFile: OpenFile | undefined): Agent {
  const { name, config } = setup;
  const files = new DocumentFiles(setup, openFile);
  let api: Promise<DescribedApi> | undefined;
  let paths: Paths | undefined;
  let named: { origin: string; link: Link } | undefined;

  /** Only a document that is a file, and so the operator's own, may name the server where no setting does. */
  function linkTo({ origin }: URL): Link {
    if (urlOf(config)) return setup.link;
    if (named?.origin !== origin) named = { origin, link: setup.link.with({ url: origin }) };
    return named.link;
  }

  return {
    async describe(signal) {
      if (!api || (await files.haveChanged(signal))) api = describeApi(files.reader(signal), setup);
      const described = await api;
      paths = described.paths;
      return described.profile;
    },
    async *send({ skill, parts }, call) {
      if (!skill?.tool || !skill.operation) {
        throw new WaybillError("UNKNOWN_SKILL", `${name} takes only calls to its operations.`);
      }
      const operation = skill.operation as Operation;
      const given = dataOf(parts);
      const args = checkedArguments(skill.tool, isObject(given) ? given : {});
      // After a restart, the skills come from the store before the document has been read.
      api ??= describeApi(files.reader(call.signal), setup);
      paths ??= (await api).paths;
      const request = await requestFor(operation, args, { config, call, paths });
      const link = linkTo(request.url);
      const response = await link.request(request, call);
      yield await reportOf(response, { name, link, operation, tool: skill.tool, url: request.url });
    },
    forget: (principal) => named?.link.forget(principal),
  };
}
