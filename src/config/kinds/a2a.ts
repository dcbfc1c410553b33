import * as z from "zod";
import { keySetSchema } from "../../../protocol/key-set.ts";
import { httpUrl } from "../units.ts";
import { cacheSettings, httpSettings } from "./common.ts";
import { defineKind } from "./kind.ts";

/** An A2A agent at a URL. */
export const a2aKind = defineKind({
  name: "a2a",
  settings: {
    a2a: httpUrl.optional(),
    ...httpSettings,
    ...cacheSettings,
    cardKey: z.union([httpUrl, keySetSchema], { error: "expected a public JWK, a JWKS, or the URL of one" }).optional(),
    cardSignature: z.enum(["spec", "sdk"]).optional(),
  },
  address: ["a2a"],
  url: ({ a2a }) => a2a,
  credentials: ({ a2a, auth, headers }) => [auth, headers, a2a],
});
