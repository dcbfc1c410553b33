/** A conversation's way through the boundary. */
import { parseJson } from "../../protocol/json.ts";
import type { Cleared, ContextBoundary } from "../boundary/boundary.ts";
import type { ChatRequest, Reply, ToolCall } from "./provider.ts";

interface Terms {
  boundary: ContextBoundary;
  secrets: readonly string[];
  /** `limits.jsonDepth` */
  depth: number;
}

export function clearRequest({ messages, ...rest }: ChatRequest, terms: Terms): Cleared<ChatRequest> {
  const { boundary, secrets } = terms;
  return {
    ...boundary.strip(rest, secrets).value,
    messages: messages.map((message) => {
      if (message.role === "assistant") return clearReply(message, terms);
      if (message.role !== "tool") return boundary.strip(message, secrets).value;
      return { ...message, call: boundary.strip(message.call, secrets).value, text: clearText(message.text, terms) };
    }),
  };
}

export function clearReply<T extends Pick<Reply, "text"> & { calls?: ToolCall[] }>(reply: T, terms: Terms): T {
  const calls = reply.calls?.map(({ arguments: written, ...call }) => ({
    ...terms.boundary.strip(call, terms.secrets).value,
    arguments: clearText(written, terms),
  }));
  return { ...reply, text: clearText(reply.text, terms), ...(calls && { calls }) };
}

/** JSON in a string is stripped as JSON, so that no escape hides a secret and it stays JSON. */
function clearText(text: string, { boundary, secrets, depth }: Terms): string {
  const asText = boundary.strip(text, secrets).value;
  if (!/^\s*[[{]/.test(text)) return asText;
  try {
    const parsed = parseJson(text, depth);
    const { value } = boundary.strip(parsed, secrets);
    // Writing it anew also drops a secret under a key that came twice.
    return value === parsed && asText === text ? text : JSON.stringify(value);
  } catch {
    return asText;
  }
}
