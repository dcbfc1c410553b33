/** A conversation's way through the boundary. */
import { parseJson } from "../../../protocol/json.ts";
import type { Cleared, ContextBoundary } from "../../boundary/boundary.ts";
import { type Finding, MOST_FINDINGS } from "../../boundary/stripping/sweep.ts";
import type { ChatRequest, ToolCall } from "./provider.ts";

interface Clearance {
  boundary: ContextBoundary;
  secrets: readonly string[];
  /** `limits.jsonDepth` */
  depth: number;
}

interface Stripped<T> {
  value: T;
  findings: Finding[];
}

export function clearRequest({ messages, ...rest }: ChatRequest, trust: Clearance): Cleared<ChatRequest> {
  const { boundary, secrets } = trust;
  return {
    ...boundary.strip(rest, { secrets }).value,
    messages: messages.map((message) => {
      if (message.role === "assistant") return clearReply(message, trust).value;
      if (message.role !== "tool") return boundary.strip(message, { secrets }).value;
      const call = boundary.strip(message.call, { secrets }).value;
      return { ...message, call, text: clearText(message.text, trust).value };
    }),
  };
}

/** The findings point into the reply: at `/text`, or under `/calls`. */
export function clearReply<T extends { text: string; calls?: ToolCall[] }>(reply: T, trust: Clearance): Stripped<T> {
  const findings: Finding[] = [];
  const noted = <Value>(at: string, stripped: Stripped<Value>): Value => {
    findings.push(...findingsUnder(at, stripped.findings));
    return stripped.value;
  };
  const text = noted("/text", clearText(reply.text, trust));
  const calls = reply.calls?.map(({ arguments: written, ...call }, index) => ({
    ...noted(`/calls/${index}`, trust.boundary.strip(call, { secrets: trust.secrets })),
    arguments: noted(`/calls/${index}/arguments`, clearText(written, trust)),
  }));
  return { value: { ...reply, text, ...(calls && { calls }) }, findings: findings.slice(0, MOST_FINDINGS) };
}

export function findingsUnder(pointer: string, findings: readonly Finding[]): Finding[] {
  return findings.map(({ path, rule }) => ({ path: pointer + path, rule }));
}

/** JSON in a string is stripped as JSON, so that no escape hides a secret and it stays JSON. */
function clearText(text: string, { boundary, secrets, depth }: Clearance): Stripped<string> {
  const asText = boundary.strip(text, { secrets });
  if (!/^\s*[[{]/.test(text)) return asText;
  try {
    const parsed = parseJson(text, depth);
    const { value, findings } = boundary.strip(parsed, { secrets });
    if (value === parsed && asText.value === text) return asText;
    // Writing it anew also drops a secret under a key that came twice, which only the text shows.
    return { value: JSON.stringify(value), findings: findings.length > 0 ? findings : asText.findings };
  } catch {
    return asText;
  }
}
