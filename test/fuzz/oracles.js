/** What the targets hold their parsers to. */
import assert from "node:assert/strict";
import { WaybillError } from "../../dist/protocol/errors.js";

/** Lets a WaybillError pass as a refusal, which gives nothing. Any other error is a finding. */
export function refusal(error) {
  if (!(error instanceof WaybillError)) throw error;
}

export function unlessRefused(parse) {
  try {
    return parse();
  } catch (error) {
    return refusal(error);
  }
}

/** A value as its receiver would have it. */
export const wire = (value) => JSON.parse(JSON.stringify(value) ?? "null");

export function assertSame(actual, expected, claim) {
  assert.deepEqual(wire(actual), wire(expected), claim);
}

export function assertPasses(schema, value, claim) {
  const [issue] = schema.safeParse(wire(value)).error?.issues ?? [];
  assert.ok(!issue, `${claim} (${issue?.path.at(-1)}: ${issue?.code})`);
}

/** No object in a value has had its prototype replaced by way of a `__proto__` key. */
export function assertPlain(value) {
  if (typeof value !== "object" || value === null) return;
  assert.ok(!("polluted" in value) || Object.hasOwn(value, "polluted"), "no object inherits from the input");
  for (const member of value instanceof Map ? value.values() : Object.values(value)) assertPlain(member);
}
