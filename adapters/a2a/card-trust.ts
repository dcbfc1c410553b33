import type { JSONWebKeySet } from "jose";
import { signaturesOf, signedForm } from "../../cards/verify-card.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { check, isObject } from "../../protocol/json.ts";
import { keySetSchema } from "../../protocol/key-set.ts";
import { timeLimit } from "../../protocol/timers.ts";
import type { AgentSetup } from "../../src/agents/agent.ts";
import { fetchKeySet } from "../../src/auth/discovery.ts";
import type { Http } from "../../src/io/http.ts";

/** Well within the timeout for an agent to describe itself. */
const JWKS_TIMEOUT_MS = 3000;

/** Verifies a card, as it was received, against the agent's `cardKey`. Without one, it only returns warnings. */
export async function checkCard(setup: AgentSetup, card: unknown, signal: AbortSignal): Promise<string[]> {
  const { name, config } = setup;
  const { cardKey, cardSignature } = config;
  if (!cardKey) return checkUnpinned(setup, card, signal);
  const refuse = (why: string) => new WaybillError("CARD_BAD_SIGNATURE", `The card of ${name} ${why}`);
  if (!isObject(card) || signaturesOf(card).length === 0) {
    throw refuse(`is not signed. Have it signed, or remove agents.${name}.cardKey.`);
  }
  const unavailable = (error: unknown) => {
    throw new WaybillError("AGENT_UNREACHABLE", `The JWKS at agents.${name}.cardKey can't be had (${causeOf(error)}).`);
  };
  const keys = typeof cardKey === "string" ? await fetchKeys(setup.http, cardKey, signal).catch(unavailable) : cardKey;
  const form = await signedForm(card, keys);
  if (!form) throw refuse(`was altered, or signed by another key. If its key changed, update agents.${name}.cardKey.`);
  if (form === "sdk" && cardSignature !== "sdk") {
    throw refuse(`is signed without its empty values. To accept that, set agents.${name}.cardSignature to sdk.`);
  }
  return [];
}

/** A key that the card itself names proves little, so a failure is only a warning. */
async function checkUnpinned(setup: AgentSetup, card: unknown, signal: AbortSignal): Promise<string[]> {
  const jku = signaturesOf(card).find(({ jku }) => jku)?.jku;
  if (!jku || !isObject(card)) return [];
  try {
    const form = await signedForm(card, await fetchKeys(setup.egress, jku, signal));
    return form ? [] : ["Its card's signature does not verify against the keys that it names."];
  } catch (error) {
    signal.throwIfAborted();
    return [`Its card's signature is unchecked: its jku can't be had (${causeOf(error)}). Set cardKey to pin a key.`];
  }
}

async function fetchKeys(http: Http, url: string, signal: AbortSignal): Promise<JSONWebKeySet> {
  const keys = await fetchKeySet(http, url, timeLimit(JWKS_TIMEOUT_MS, signal));
  return check(keySetSchema, keys, "INVALID_AGENT_RESPONSE", "JWKS");
}

function causeOf(error: unknown): string {
  return error instanceof WaybillError ? (error.reason ?? error.code) : "no answer";
}
