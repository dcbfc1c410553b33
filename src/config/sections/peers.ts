import * as z from "zod";
import { jsonObject } from "../../../protocol/json.ts";
import { httpUrl } from "../units.ts";
import { accessSettings } from "./access.ts";

const caller = accessSettings.callers.unwrap().valueType;

/** Another gateway that hands work to us. A handle does not authenticate, so a peer has a key like any caller. */
const peer = caller.omit({ admin: true }).extend({
  key: caller.shape.key.describe("What it sends as Authorization: Bearer."),
  issuer: httpUrl
    .transform((url) => new URL(url).href.replace(/\/+$/, ""))
    .describe("The iss of its handles: its publicUrl."),
  jwks: z
    .union([httpUrl, z.object({ keys: z.array(jsonObject).describe("Public JWKs.") })], {
      error: "expected a URL or a JWKS",
    })
    .optional()
    .describe("The URL of its public keys, or the key set itself."),
});

export type PeerConfig = z.output<typeof peer>;

export const peerSettings = {
  peers: z
    .record(accessSettings.callers.unwrap().keyType, peer)
    .default({})
    .describe("The gateways that hand work to us, by name."),
};
