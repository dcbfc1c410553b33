import { WaybillError } from "../../protocol/errors.ts";
import { redeem } from "../handoff/tickets.ts";
import { sealTrail } from "../keys/trail-seal.ts";
import { notFound } from "../tasks/tasks.ts";
import { json } from "./respond.ts";
import { callerOf, type Visit } from "./visit.ts";

export async function serveTrail(visit: Visit): Promise<Response> {
  const { name, admin } = callerOf(visit);
  const { store, keyring } = visit.core;
  const id = visit.c.req.param("task") ?? "";
  const task = (await store.load(id))?.snapshot;
  if (!task || !(admin || task.owner === name)) throw notFound();
  const handoffs = (await store.trail(id)).map(({ handle, agent, outcome, stripped, task, startedAt, endedAt }) => ({
    handle,
    agent,
    outcome,
    stripped,
    task,
    startedAt: new Date(startedAt).toISOString(),
    endedAt: endedAt === undefined ? undefined : new Date(endedAt).toISOString(),
  }));
  const seal = await sealTrail(handoffs, { signer: keyring.signer, iss: task.issuer, task: id });
  return json({ handoffs, seal }, 200, { "cache-control": "no-store" });
}

/** A blob, for a ticket, its owner or an admin. It is someone else's content, so no browser may render it. */
export async function serveBlob(visit: Visit): Promise<Response> {
  const { c, core } = visit;
  const sha256 = c.req.param("sha256") ?? "";
  const ticket = c.req.query("ticket");
  const ticketOwner = ticket && (await redeem(core.store, ticket, sha256));
  if (ticket && !ticketOwner && !visit.caller) {
    throw new WaybillError("FORBIDDEN", "The ticket does not open this blob, or its handoff is over.");
  }
  const owner = ticketOwner || (callerOf(visit).admin ? undefined : callerOf(visit).name);
  const blob = await core.store.blob(sha256, owner);
  if (blob === undefined) throw new WaybillError("NOT_FOUND", "There is no such blob.");
  const headers = {
    "content-type": "application/json",
    "content-disposition": `attachment; filename="${sha256}.json"`,
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
    etag: `"${sha256}"`,
  };
  return new Response(blob, { headers });
}
