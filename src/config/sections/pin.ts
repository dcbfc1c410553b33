import * as z from "zod";
import { keySetSchema } from "../../../protocol/key-set.ts";
import { flag, httpUrl } from "../units.ts";

export const pinSettings = {
  pin: flag.default(false),
  cardKey: z.union([httpUrl, keySetSchema], { error: "expected a public JWK, a JWKS, or the URL of one" }).optional(),
  cardSignature: z.enum(["spec", "sdk"]).optional(),
};
