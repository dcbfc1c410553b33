import * as z from "zod";
import { count, flag, headerValue, httpUrl, list, scalar } from "../units.ts";

const GRANTS = ["client", "exchange", "login", "user"] as const;

const text = scalar.pipe(z.string().trim().min(1, "is empty"));

const userKey = z.strictObject({
  header: z
    .string()
    .regex(/^[\w-]+$/, "expected a header's name")
    .default("Authorization")
    .describe("The header that carries the key."),
  scheme: z
    .string()
    .regex(/^[\w-]*$/, "expected one word, such as Bearer or Token")
    .optional()
    .describe("The word before the key. By default Bearer in Authorization, and none elsewhere."),
  help: text.optional().describe("Tells a person where to get their key."),
});

const fields = z.strictObject({
  bearer: headerValue.optional().describe("Sent as Authorization: Bearer."),
  grant: z
    .enum(GRANTS)
    .optional()
    .describe(
      "client: client credentials. exchange: a token for each caller's. login: that of waybill login. user: each person's own.",
    ),
  userKey: userKey.optional().describe("Each person gives their own API key."),
  issuer: httpUrl
    .optional()
    .describe(
      "Where tokens come from. By default the agent's metadata says, but a clientSecret then stays on its origin.",
    ),
  tokenUrl: httpUrl.optional().describe("The token endpoint, in place of an issuer."),
  authorizationUrl: httpUrl.optional().describe("Beside tokenUrl, the page at which a person signs in."),
  clientId: text.optional().describe("Our id at the issuer, or the URL of a client ID metadata document."),
  clientSecret: text.optional().describe("Our secret at the issuer."),
  clientAuth: z.enum(["basic", "post"]).optional().describe("How the secret is sent."),
  privateKey: text
    .refine(
      (pem) => pem.startsWith("-----BEGIN PRIVATE KEY-----"),
      "expected a key in PKCS #8 PEM, as openssl pkcs8 -topk8 -nocrypt writes it",
    )
    .optional()
    .describe("In place of a secret, the key that signs our assertions (private_key_jwt), in PKCS #8 PEM."),
  keyId: text.optional().describe("The kid of privateKey at the issuer."),
  scopes: list(text).optional().describe("The scopes to ask for."),
  resource: z
    .union([z.literal(false), text], { error: "expected a URI, or false" })
    .optional()
    .describe("The RFC 8707 resource. By default the agent's URL; false sends none."),
  audience: text.optional().describe("The audience to ask for."),
  discovery: z
    .enum(["client", "anonymous"])
    .optional()
    .describe("For exchange, how discovery and health checks log in."),
  register: flag
    .optional()
    .describe("For user, registers at the issuer even if it takes a client ID metadata document."),
  redirectPort: count(1)
    .pipe(z.number().max(65_535))
    .optional()
    .describe("For login, the port of the callback on 127.0.0.1."),
});

export type Auth = z.output<typeof fields>;

/** Whether the client can prove who it is, by a secret or by a key. */
export function hasClientSecret({ clientSecret, privateKey }: Auth): boolean {
  return Boolean(clientSecret ?? privateKey);
}

/** Whether each person has their own credential at the agent. */
export function isPersonal({ auth }: { auth?: Auth }): boolean {
  return auth?.grant === "user" || auth?.userKey !== undefined;
}

/** Whether the agent gets another token for each caller. */
export function actsForEachCaller(agent: { auth?: Auth }): boolean {
  return agent.auth?.grant === "exchange" || isPersonal(agent);
}

/** Settings that only some grants have. */
const ONLY_FOR: Partial<Record<keyof Auth, Auth["grant"][]>> = {
  authorizationUrl: ["login", "user"],
  discovery: ["exchange"],
  register: ["user"],
  redirectPort: ["login", "user"],
};

export const authSetting = fields.superRefine((auth, context) => {
  const complain = (key: string, message: string) => context.addIssue({ code: "custom", path: [key], message });
  const { bearer, userKey, grant } = auth;
  const written = Object.values(auth).filter((value) => value !== undefined).length;
  if (userKey) return written > 1 ? complain("userKey", "it takes no other auth beside it; keep one") : undefined;
  if (bearer !== undefined && grant) return complain("grant", "it has a bearer already; keep one");
  if (!grant) {
    if (bearer !== undefined && written === 1) return;
    return complain("grant", `expected one of ${GRANTS.join(", ")}, or else a bearer alone`);
  }
  for (const [key, grants] of Object.entries(ONLY_FOR)) {
    if (Reflect.get(auth, key) === undefined || grants.includes(grant)) continue;
    complain(key, `only the grant ${grants.join(" or ")} takes this`);
  }
  const signsIn = grant === "login" || grant === "user";
  if (signsIn && Boolean(auth.tokenUrl) !== Boolean(auth.authorizationUrl)) {
    complain(auth.tokenUrl ? "authorizationUrl" : "tokenUrl", "is missing; a sign-in without an issuer takes both");
  }
  if (!auth.clientId && (!signsIn || hasClientSecret(auth) || auth.tokenUrl)) complain("clientId", "is missing");
  if (auth.privateKey && auth.clientSecret) complain("privateKey", "it has a clientSecret already; keep one");
  if (auth.keyId && !auth.privateKey) complain("privateKey", "is missing");
  if (!hasClientSecret(auth) && (grant === "client" || auth.discovery === "client"))
    complain("clientSecret", "is missing");
  // If the agent's metadata could name the issuer, the agent could name itself and receive its callers' tokens.
  if (grant === "exchange" && !auth.issuer && !auth.tokenUrl) {
    complain("issuer", "is missing; callers' tokens go only to an issuer or a tokenUrl that you name");
  }
});
