/** The rights that the configuration gives. No key is shown. */
import * as z from "zod";
import type { RequestContext } from "../http/request-context.ts";
import { json } from "../http/respond.ts";
import { type Route, route } from "../http/route.ts";

const names = z.array(z.string());
const holder = z.object({ name: z.string(), allow: names, admin: z.boolean() });

export const rolesReply = z.object({
  roles: z.array(holder.extend({ approves: names.describe("The rules that have it under by.") })),
  callers: z.array(holder.extend({ roles: names })),
});

export const rolesRoute: Route = route.admin.get("/admin/roles", listRoles, {
  id: "listRoles",
  summary: "The roles and the callers of the configuration",
  replies: { 200: ["Their rights.", rolesReply] },
});

function listRoles({ services }: RequestContext): Response {
  const { roles, callers = {}, policies } = services.settings().config;
  const rulesOf = (role: string) => policies.filter(({ by }) => by?.includes(role)).map(({ name }) => name);
  return json({
    roles: Object.entries(roles).map(([name, { allow, admin }]) => ({ name, allow, admin, approves: rulesOf(name) })),
    callers: Object.entries(callers).map(([name, { allow, admin, roles }]) => ({ name, allow, admin, roles })),
  } satisfies z.infer<typeof rolesReply>);
}
