/** Strips secrets from a model's requests and replies. */
import { parseJson } from "../../../protocol/json.ts";
import type { Cleared, ContextBoundary } from "../../boundary/boundary.ts";
import { type Finding, MAX_FINDINGS } from "../../boundary/stripping/sweep.ts";
import type { ChatRequest, ToolCall } from "./provider.ts";

interface ClearOptions {
  boundary: ContextBoundary;
  secrets: readonly string[];
  /** `limits.jsonDepth` */
  depth: number;
}

interface Stripped<T> {
  value: T;
  findings: Finding[];
}

export function clearRequest({ messages, ...rest }: ChatRequest, options: ClearOptions): Cleared<ChatRequest> {
  const { boundary, secrets } = options;
  return {
    ...boundary.strip(rest, { secrets }).value,
    messages: messages.map((message) => {
      if (message.role === "assistant") return clearReply(message, options).value;
      if (message.role !== "tool") return boundary.strip(message, { secrets }).value;
      const call = boundary.strip(message.call, { secrets }).value;
      return { ...message, call, text: clearText(message.text, options).value };
    }),
  };
}

/** The findings point into the reply: at `/text`, or under `/calls`. */
export function clearReply<T extends { text: string; calls?: ToolCall[] }>(
  reply: T,
  options: ClearOptions,
): Stripped<T> {
  const findings: Finding[] = [];
  const collect = <Value>(at: string, stripped: Stripped<Value>): Value => {
    findings.push(...findingsUnder(at, stripped.findings));
    return stripped.value;
  };
  const text = collect("/text", clearText(reply.text, options));
  const calls = reply.calls?.map(({ arguments: written, ...call }, index) => ({
    ...collect(`/calls/${index}`, options.boundary.strip(call, { secrets: options.secrets })),
    arguments: collect(`/calls/${index}/arguments`, clearText(written, options)),
  }));
  return { value: { ...reply, text, ...(calls && { calls }) }, findings: findings.slice(0, MAX_FINDINGS) };
}

export function findingsUnder(pointer: string, findings: readonly Finding[]): Finding[] {
  return findings.map(({ path, rule }) => ({ path: pointer + path, rule }));
}

/** JSON in a string is stripped as JSON, so that no escape hides a secret and it stays JSON. */
function clearText(text: string, { boundary, secrets, depth }: ClearOptions): Stripped<string> {
  const asText = boundary.strip(text, { secrets });
  if (!/^\s*[[{]/.test(text)) return asText;
  try {
    const parsed = parseJson(text, depth);
    const { value, findings } = boundary.strip(parsed, { secrets });
    if (value === parsed && asText.value === text) return asText;
    // Serializing again also drops a secret under a duplicate key, which only the raw text shows.
    return { value: JSON.stringify(value), findings: findings.length > 0 ? findings : asText.findings };
  } catch {
    return asText;
  }
}
