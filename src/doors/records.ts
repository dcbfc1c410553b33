import { sha256 as digestOf } from "../../protocol/encoding.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { sealTrail } from "../auth/keys/trail-seal.ts";
import { redeem } from "../dispatch/handoff/tickets.ts";
import { notFound } from "../dispatch/tasks.ts";
import { callerOf, type RequestContext } from "./http/request-context.ts";
import { json } from "./http/respond.ts";

/** With `Content-Disposition: attachment`, these keep a browser from rendering or running someone else's content. */
export const INERT = {
  "x-content-type-options": "nosniff",
  "content-security-policy": "default-src 'none'; sandbox",
  "cache-control": "no-store",
};

export async function serveTrail(request: RequestContext): Promise<Response> {
  const { name, admin } = callerOf(request);
  const { store, keyring } = request.core;
  const id = request.c.req.param("task") ?? "";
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

/** A blob, for a ticket, its owner or an admin. */
export async function serveBlob(request: RequestContext): Promise<Response> {
  const { c, core } = request;
  const sha256 = c.req.param("sha256") ?? "";
  const ticket = c.req.query("ticket");
  const ticketOwner = ticket && (await redeem(core.store, ticket, sha256));
  if (ticket && !ticketOwner && !request.caller) {
    throw new WaybillError("FORBIDDEN", "The ticket does not open this blob, or its handoff is over.");
  }
  const owner = ticketOwner || (callerOf(request).admin ? undefined : callerOf(request).name);
  const blob = await core.store.blob(sha256, owner);
  if (blob === undefined) throw new WaybillError("NOT_FOUND", "There is no such blob.");
  if ((await digestOf(blob)) !== sha256) {
    throw new WaybillError("CONTENT_ALTERED", "The stored blob does not match its digest. Restore the store.");
  }
  const headers = {
    "content-type": "application/json",
    "content-disposition": `attachment; filename="${sha256}.json"`,
    ...INERT,
    etag: `"${sha256}"`,
  };
  return new Response(blob, { headers });
}
