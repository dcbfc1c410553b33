/** A trail as a person reads it, with each stored handle checked against the gateway's public keys. */
import { decodeJwt, type JSONWebKeySet } from "jose";
import { audit } from "../../../protocol/handle/audit.ts";
import type { HandleClaims } from "../../../protocol/handle/claims.ts";
import { legsOf, type Tree } from "./legs.ts";
import type { Leg } from "./task-replies.ts";

export async function checkTrail(tree: Tree, jwks: JSONWebKeySet): Promise<Leg[]> {
  const legs = legsOf(tree);
  const handoffs = legs.flatMap(({ handle, agent, task }) => (handle === undefined ? [] : { handle, agent, task }));
  const [checked] = await audit([{ source: "store", content: { handoffs } }], [{ source: "own", jwks }]);
  const { links = [], faults = [] } = checked ?? {};
  const seals = links.map(({ sha256, claims }, index) => ({
    sha256,
    // The faults of the list, rather than of one handle, are for an exported trail and its seal.
    faults: faults
      .filter(({ code, link }) => link === index + 1 && !code.startsWith("LINK_"))
      .map(({ code, message }) => ({ code, message })),
    payload: claims && decodeJwt<HandleClaims>(handoffs[index]?.handle ?? "").payload,
  }));
  return legs.map(({ task, number, depth, cause, from, agent, outcome, startedAt, endedAt, stripped, handle }) => ({
    task,
    number,
    depth,
    cause,
    from,
    to: agent,
    outcome,
    startedAt: new Date(startedAt).toISOString(),
    endedAt: endedAt === undefined ? undefined : new Date(endedAt).toISOString(),
    stripped,
    seal: handle === undefined ? undefined : seals.shift(),
  }));
}
