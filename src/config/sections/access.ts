import * as z from "zod";
import { jsonObject } from "../../../protocol/json.ts";
import { count, duration, flag, httpUrl, list, scalar } from "../units.ts";
import { boardRights } from "./board.ts";
import { budget, price } from "./money.ts";
import { labelSettings } from "./policies.ts";

/** Only public-key algorithms: whoever can verify an HMAC can also forge one. */
const ALGORITHMS = [
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
  "ES256",
  "ES384",
  "ES512",
  "EdDSA",
  "Ed25519",
] as const;

const rate = scalar.transform((text, context) => {
  const [, amount, length, unit] = /^\s*([1-9]\d{0,8})\s*\/\s*(\d*)([smhd])\s*$/.exec(text) ?? [];
  const period = duration.safeParse(`${length || 1}${unit}`);
  if (period.success) return { amount: Number(amount), period: period.data };
  context.addIssue({ code: "custom", message: "expected a rate, such as 100/m or 5/10s" });
  return z.NEVER;
});

/** `waybill/priority` ranges from the negative of this value to this value. */
export const MAX_PRIORITY = 9;

const maxPriority = count(-MAX_PRIORITY)
  .pipe(z.number().max(MAX_PRIORITY))
  .optional()
  .describe("The highest waybill/priority that counts.");

const quotaSettings = {
  rate: rate.optional().describe("New tasks per time, such as 100/m or 5/10s."),
  concurrency: count(1).optional().describe("Tasks at once. More are refused with 429."),
};

const callerLimits = {
  ...quotaSettings,
  budget: budget.optional().describe("What each caller may spend, such as 20/d. Also h, w and month."),
  maxPriority,
};

const skillSettings = {
  ...quotaSettings,
  ...labelSettings,
  price: price.optional().describe("What a call costs, for usage and budgets."),
};

const rightsSettings = {
  allow: list(z.string()).default([]).describe("Grants: *, agent or agent/skill. In a skill, * stands for any text."),
  admin: flag.default(false).describe("Opens the admin API, and every trail, blob and key of the board."),
  board: boardRights.optional().describe("The prefixes of the blackboard that are open."),
};
const roles = list(z.string()).default([]).describe("The roles whose rights it has too.");

const rights = z.strictObject({ ...rightsSettings, roles });

const role = z.strictObject({ ...rightsSettings, ...callerLimits });

/** A token is checked without the store, so its revocation has to be remembered for this long. */
export const MAX_TOKEN_MS = 3_600_000;

const text = scalar.pipe(z.string().trim().min(1, "is empty"));

const signIn = z.strictObject({
  clientId: text.describe("Our id at the identity provider."),
  clientSecret: text.optional().describe("Our secret there."),
  clientAuth: z.enum(["basic", "post"]).optional().describe("How the secret is sent."),
  scopes: list(text).optional().describe("The scopes to ask it for, beside openid and offline_access."),
  tokenLifetime: duration
    .pipe(z.number().min(1000, "a token lasts 1s at least").max(MAX_TOKEN_MS, "a token lasts 1h at most"))
    .prefault("15m")
    .describe("How long our access tokens last."),
  refreshLifetime: duration
    .prefault("30d")
    .describe("How long a client may go unused before its person signs in again."),
});

export const callerName = z.string().regex(/^[\w.@-]{1,64}$/, "a caller's name is letters, digits and . _ @ -");

const caller = z.strictObject({
  key: scalar
    .pipe(
      z
        .string()
        .trim()
        .min(8, "a key needs 8 characters at least, or the boundary could not tell it from ordinary text")
        .regex(/^[\x21-\x7e]*$/, "a key is ASCII without spaces, as a header takes"),
    )
    .describe("Sent as Authorization: Bearer. 8 characters at least."),
  ...rights.shape,
  register: list(z.string()).optional().describe("The pools in which it may register agents."),
  ...callerLimits,
});

const oauth = z
  .strictObject({
    issuer: httpUrl.describe("Exactly the tokens' iss."),
    movedFrom: httpUrl
      .optional()
      .describe("The issuer's first URL, if it has only moved. Its subjects then keep their names and their tasks."),
    discovery: httpUrl.optional().describe("The URL of the issuer's metadata."),
    jwks: z
      .union([httpUrl, z.object({ keys: z.array(jsonObject).min(1).describe("Public JWKs.") })], {
        error: "expected a URL, or a set with keys",
      })
      .optional()
      .describe("The URL of its public keys, or the key set itself."),
    audience: list(z.string().min(1))
      .refine((names) => names.length > 0, "expected an audience")
      .optional()
      .describe("The aud to expect, in place of our URLs."),
    algorithms: list(z.enum(ALGORITHMS))
      .refine((names) => names.length > 0, "expected an algorithm")
      .default([...ALGORITHMS])
      .describe("The signatures to accept."),
    signIn: signIn.optional().describe("Makes us the authorization server, with the issuer behind us."),
    allow: rightsSettings.allow,
    roles,
    board: rightsSettings.board,
    scopes: z
      .record(z.string().regex(/^[!#-[\]-~]+$/, "a scope is ASCII without spaces or quotes"), rights)
      .default({})
      .describe("Rights by scope."),
    claims: z.record(z.string(), z.record(z.string(), rights)).default({}).describe("Rights by claim and value."),
    ...callerLimits,
  })
  .refine(
    ({ allow, roles, board, scopes, claims }) =>
      board !== undefined || allow.length + roles.length + Object.keys({ ...scopes, ...claims }).length > 0,
    "no token would be granted anything: add allow, scopes or claims, or else roles",
  );

export type Rate = z.output<typeof rate>;
export type Rights = z.output<typeof rights>;
export type Role = z.output<typeof role>;
export type OAuthConfig = z.output<typeof oauth>;
export type SignInConfig = z.output<typeof signIn>;

export const accessSettings = {
  roles: z
    .record(z.string().regex(/^[\w.-]{1,64}$/, "a role's name is letters, digits and . _ -"), role)
    .default({})
    .describe("Rights and limits that keys and tokens share, by name."),
  callers: z.record(callerName, caller).optional().describe("Who may call with a key, by name."),
  oauth: oauth.optional().describe("Takes the access tokens of an issuer."),
  anonymous: flag.default(false).describe("Lets anyone without a key call everything."),
};

const fixed = z
  .record(z.string(), z.unknown())
  .optional()
  .describe("Arguments that callers don't see, with the values that they always have.");

/** The settings of an agent that limit its use. */
export const agentAccessSettings = {
  ...skillSettings,
  perSkill: z
    .record(z.string(), z.strictObject({ ...skillSettings, fixed }))
    .optional()
    .describe("Limits, labels, prices and fixed arguments by skill."),
};

/** Each place in the settings that gives rights, with its path. */
export function rightsIn({ roles, callers = {}, oauth }: AccessConfig): [path: string[], Partial<Rights>][] {
  const below = (path: string[], table: Record<string, Partial<Rights>>) =>
    Object.entries(table).map(([name, rights]): [string[], Partial<Rights>] => [[...path, name], rights]);
  return [
    ...below(["roles"], roles),
    ...below(["callers"], callers),
    ...below([], oauth ? { oauth } : {}),
    ...below(["oauth", "scopes"], oauth?.scopes ?? {}),
    ...Object.entries(oauth?.claims ?? {}).flatMap(([claim, values]) => below(["oauth", "claims", claim], values)),
  ];
}

type AccessConfig = z.output<z.ZodObject<typeof accessSettings>>;
