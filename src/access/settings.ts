import * as z from "zod";
import { flag, list, scalar } from "../config/units.ts";

const caller = z.strictObject({
  key: scalar.pipe(
    z
      .string()
      .trim()
      .min(8, "a key needs 8 characters at least, or the boundary could not tell it from ordinary text")
      .regex(/^[\x21-\x7e]*$/, "a key is ASCII without spaces, as a header takes"),
  ),
  allow: list(z.string()).default([]),
  admin: flag.default(false),
});

export const accessSettings = {
  callers: z
    .record(z.string().regex(/^[\w.@-]{1,64}$/, "a caller's name is letters, digits and . _ @ -"), caller)
    .optional(),
  anonymous: flag.default(false),
};

/** The settings of an agent that bound its use. */
export const agentAccessSettings = {};
