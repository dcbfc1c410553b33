import * as z from "zod";
import { print, printJson, shortened, table } from "../output.ts";
import { cardOf, cardSchema, inputSchemaOf, type ListedCard } from "./cards.ts";
import { fieldsOf, shapeOf } from "./fields.ts";
import { type GatewayClient, type GatewayFlags, path, withGateway } from "./gateway.ts";

const LONGEST_DESCRIPTION = 200;

/** Only an admin is told an agent's kind and its problem. */
const agentSchema = z.looseObject({
  name: z.string(),
  state: z.string(),
  kind: z.string().optional(),
  problem: z.string().optional(),
  card: cardSchema.optional(),
});
const pageSchema = z.object({ agents: z.array(agentSchema), nextCursor: z.string().optional() });

export function listAgents(name: string | undefined, flags: GatewayFlags): Promise<void> {
  return withGateway(flags, async (gateway) => {
    if (name !== undefined) {
      const card = await cardOf(gateway, name);
      return flags.json ? printJson(card) : print(...describeSkills(name, card));
    }
    const agents = await allAgents(gateway);
    if (flags.json) return printJson({ agents });
    if (agents.length === 0) return print("No agent is granted to this caller.");
    const rows = agents.map(({ name, kind = "-", state, problem, card }) => {
      const about = problem ?? shortened(card?.description ?? "", LONGEST_DESCRIPTION);
      return [name, kind, state, String(card?.skills.length ?? "-"), about];
    });
    print(...table([["AGENT", "KIND", "STATE", "SKILLS", "ABOUT"], ...rows]));
  });
}

async function allAgents(gateway: GatewayClient): Promise<z.infer<typeof agentSchema>[]> {
  let page = await gateway.ask("agents", pageSchema);
  const pages = [page];
  while (page.nextCursor) {
    page = await gateway.ask(path`agents?cursor=${page.nextCursor}`, pageSchema);
    pages.push(page);
  }
  return pages.flatMap(({ agents }) => agents);
}

/** Each skill as `call` takes it. */
function describeSkills(name: string, card: ListedCard): string[] {
  const skills = card.skills.flatMap(({ id, description }) => {
    const schema = inputSchemaOf(card, id);
    const words = fieldsOf(schema).map(({ key, schema, isRequired }) => {
      const word = `${key}=<${shapeOf(schema)}>`;
      return isRequired ? word : `[${word}]`;
    });
    const usage = [`${name}/${id}`, ...(schema ? words : ["<text>"])].join(" ");
    return [`  ${usage}`, `      ${shortened(description, LONGEST_DESCRIPTION)}`];
  });
  return [`${name}: ${card.description}`, "", ...skills];
}
