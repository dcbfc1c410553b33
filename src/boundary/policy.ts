import { declares } from "../../cards/schema.ts";
import { matches } from "../../cards/selection.ts";
import { dataOf, type Part } from "../../protocol/a2a/model.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { isObject, pick, pointerSteps, pointerTo } from "../../protocol/json.ts";
import { readCallRider } from "../../protocol/mcp/riders.ts";
import type { Tool } from "../../protocol/mcp/tool.ts";
import { MCP_KEY, mcpRider } from "../../protocol/metadata.ts";
import type { Cleared, Content } from "./boundary.ts";
import { isCredentialName } from "./names.ts";
import { marker } from "./scanner.ts";
import type { BoundaryPolicy } from "./settings.ts";
import { DROPPED_KEY, type Finding } from "./sweep.ts";

export interface Recipient {
  agent: string;
  policy: BoundaryPolicy;
  tool: Tool | undefined;
  /** The agent's question, where the content answers one. */
  question?: readonly Part[];
}

/** Narrows cleared content to what one agent may be given, or refuses to give it at all. */
export function permit(content: Cleared<Content>, findings: readonly Finding[], to: Recipient): Cleared<Content> {
  const [finding] = findings;
  if (finding && to.policy.onSecret === "reject") {
    throw new WaybillError(
      "SECRET_REJECTED",
      `The request holds a secret (${finding.rule} at ${finding.path}), and ${to.agent} has boundary.onSecret: reject.`,
    );
  }
  if (to.tool) assertKeepsArguments(dataOf(content.parts), findings, { ...to, tool: to.tool });
  assertKeepsAnswers(content, to);
  const fields: readonly string[] = to.policy.context;
  // Without the rider, an MCP server could not ask its caller anything.
  const passes = (key: string) => key === MCP_KEY || to.policy.metadata.some((glob) => matches(glob, key));
  return {
    ...content,
    metadata: pick(content.metadata, passes),
    context: pick(content.context, (field) => fields.includes(field)),
  };
}

/** A marker must not become a password, nor be saved over the key that it stands for. */
function assertKeepsArguments(args: unknown, findings: readonly Finding[], to: Recipient & { tool: Tool }): void {
  const { name, inputSchema, annotations } = to.tool;
  const writes = annotations?.readOnlyHint === false;
  const refuse = (steps: string[], fate: string) => {
    const pointer = steps.reduce(pointerTo, "");
    return new WaybillError(
      "STRIPPING_DESTROYS_DATA",
      `${name} would get ${fate} in place of the secret at ${pointer}. If it rightly takes one there, add to ` +
        `agents.${to.agent}.boundary: allow: [{ skill: ${name}, arguments: [${pointer}] }]`,
    );
  };
  const marked = findMarked(
    args,
    ({ steps, isCredential }) => writes || (isCredential && declares(inputSchema, steps)),
  );
  if (marked) throw refuse(marked.steps, "a marker");
  for (const { path, rule } of findings) {
    const [root, , field, ...steps] = pointerSteps(path);
    if (rule !== DROPPED_KEY || root !== "parts" || field !== "data") continue;
    if (writes || declares(inputSchema, steps)) throw refuse(steps, "nothing");
  }
}

/** Nor may a marker fill a form's field for a credential. */
function assertKeepsAnswers({ parts, metadata }: Content, { agent, question = [] }: Recipient): void {
  if (question.length === 0 && mcpRider(metadata)?.inputResponses === undefined) return;
  const form = dataOf(question);
  const answers = Object.values(readCallRider(metadata).inputResponses ?? {}).flatMap(({ action, content }) =>
    action === "accept" ? [content] : [],
  );
  if (isObject(form) && isObject(form.properties)) answers.push(dataOf(parts));
  const marked = findMarked(answers, ({ isCredential }) => isCredential);
  if (!marked) return;
  throw new WaybillError(
    "STRIPPING_DESTROYS_DATA",
    `${agent} would get a marker in place of the secret in its form's field ${marked.steps.at(-1)}. ` +
      "It should ask for a secret by a URL, or take it as an argument that its boundary.allow names.",
  );
}

interface MarkedPlace {
  steps: string[];
  isCredential: boolean;
}

/** The first place with a marker that passes a test. */
function findMarked(
  value: unknown,
  counts: (place: MarkedPlace) => boolean,
  steps: string[] = [],
): MarkedPlace | undefined {
  if (typeof value === "string" && /\[stripped:[\w-]+\]/.test(value)) {
    const name = steps.findLast((step) => !/^\d+$/.test(step)) ?? "";
    const place = { steps: [...steps], isCredential: value === marker("credential-name") || isCredentialName(name) };
    return counts(place) ? place : undefined;
  }
  if (typeof value !== "object" || value === null) return undefined;
  for (const key of Object.keys(value)) {
    steps.push(key);
    const place = findMarked(Reflect.get(value, key), counts, steps);
    steps.pop();
    if (place) return place;
  }
  return undefined;
}
