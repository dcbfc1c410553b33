import * as z from "zod";
import { keySetSchema } from "../../../protocol/key-set.ts";
import { httpUrl } from "../units.ts";
import { cacheSettings, httpSettings } from "./common.ts";
import { defineKind } from "./kind.ts";

export const a2aKind = defineKind({
  name: "a2a",
  settings: {
    a2a: httpUrl.optional().describe("An A2A agent's base URL, its endpoint, or its card's URL."),
    ...httpSettings,
    ...cacheSettings,
    cardKey: z
      .union([httpUrl, keySetSchema], { error: "expected a public JWK, a JWKS, or the URL of one" })
      .optional()
      .describe("The public JWK, JWKS or JWKS URL that must have signed its card."),
    cardSignature: z
      .enum(["spec", "sdk"])
      .optional()
      .describe("sdk also accepts a signature that leaves out empty values."),
  },
  address: ["a2a"],
  url: ({ a2a }) => a2a,
  credentials: ({ a2a, auth, headers }) => [auth, headers, a2a],
});
