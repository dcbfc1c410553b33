import { isObject, type JsonObject, valueAt } from "../../../../protocol/json.ts";
import { EXTENSION_URI } from "../../../../protocol/metadata.ts";
import { get, path } from "./api.ts";

export interface Card {
  name: string;
  description: string;
  version: string;
  provider?: { organization: string };
  documentationUrl?: string;
  supportedInterfaces: { url: string }[];
  capabilities: { extensions: { uri: string; params?: JsonObject }[] };
  skills: { id: string; description: string; examples?: string[] }[];
}

/** `granted` are the skills that the operator's own key may call. */
export function loadCard(agent: string, signal: AbortSignal): Promise<{ card?: Card; granted: string[] }> {
  return get(path`admin/agents/${agent}/card`, signal);
}

/** Only a tool has an input schema. Any other skill takes a message. */
export function inputSchemaOf({ capabilities }: Card, skill: string): JsonObject | undefined {
  const extension = capabilities.extensions.find(({ uri }) => uri === EXTENSION_URI);
  const schema = valueAt(extension?.params, ["skills", skill, "inputSchema"]);
  return isObject(schema) ? schema : undefined;
}
