/** What the command line reads in a card. */
import * as z from "zod";
import { CARD_PATH } from "../../../../protocol/a2a/card.ts";
import { isObject, type JsonObject, jsonObject, valueAt } from "../../../../protocol/json.ts";
import { EXTENSION_URI } from "../../../../protocol/metadata.ts";
import { type GatewayClient, path } from "./gateway.ts";

export const cardSchema = z.looseObject({
  description: z.string(),
  skills: z.array(z.looseObject({ id: z.string(), description: z.string() })),
  capabilities: z.looseObject({ extensions: z.array(jsonObject) }),
});

export type ListedCard = z.infer<typeof cardSchema>;

export function cardOf(gateway: GatewayClient, agent: string): Promise<ListedCard> {
  return gateway.ask(path`agents/${agent}` + CARD_PATH, cardSchema);
}

/** The schema of a skill's arguments. One that takes free messages has none. */
export function inputSchemaOf({ capabilities }: ListedCard, skill: string): JsonObject | undefined {
  const extension = capabilities.extensions.find(({ uri }) => uri === EXTENSION_URI);
  const schema = valueAt(extension, ["params", "skills", skill, "inputSchema"]);
  return isObject(schema) ? schema : undefined;
}
