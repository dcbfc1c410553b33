import * as z from "zod";
import { count, headerValue, httpUrl, list, scalar } from "../units.ts";

const GRANTS = ["client", "exchange", "login"] as const;

const text = scalar.pipe(z.string().trim().min(1, "is empty"));

const fields = z.strictObject({
  bearer: headerValue.optional(),
  grant: z.enum(GRANTS).optional(),
  issuer: httpUrl.optional(),
  tokenUrl: httpUrl.optional(),
  clientId: text.optional(),
  clientSecret: text.optional(),
  clientAuth: z.enum(["basic", "post"]).optional(),
  scopes: list(text).optional(),
  resource: z.union([z.literal(false), text], { error: "expected a URI, or false" }).optional(),
  audience: text.optional(),
  discovery: z.enum(["client", "anonymous"]).optional(),
  redirectPort: count(1).pipe(z.number().max(65_535)).optional(),
});

export type Auth = z.output<typeof fields>;

/** Settings that only some grants have. */
const ONLY_FOR: Partial<Record<keyof Auth, Auth["grant"][]>> = {
  tokenUrl: ["client", "exchange"],
  discovery: ["exchange"],
  redirectPort: ["login"],
};

/** An agent's `auth` setting: what it gets from us to know who calls. */
export const authSetting = fields.superRefine((auth, context) => {
  const complain = (key: string, message: string) => context.addIssue({ code: "custom", path: [key], message });
  const { bearer, grant, ...rest } = auth;
  if (bearer !== undefined && grant) return complain("grant", "it has a bearer already; keep one");
  if (!grant) {
    if (bearer !== undefined && Object.values(rest).every((value) => value === undefined)) return;
    return complain("grant", `expected one of ${GRANTS.join(", ")}, or else a bearer alone`);
  }
  for (const [key, grants] of Object.entries(ONLY_FOR)) {
    if (Reflect.get(auth, key) === undefined || grants.includes(grant)) continue;
    complain(key, `only the grant ${grants.join(" or ")} takes this`);
  }
  if (!auth.clientId && (grant !== "login" || auth.clientSecret)) complain("clientId", "is missing");
  if (!auth.clientSecret && (grant === "client" || auth.discovery === "client")) complain("clientSecret", "is missing");
  // An agent that could name the issuer could name itself, and be sent its callers' tokens.
  if (grant === "exchange" && !auth.issuer && !auth.tokenUrl) {
    complain("issuer", "is missing; callers' tokens go only to an issuer or a tokenUrl that you name");
  }
});
