import * as z from "zod";
import { list } from "../units.ts";

/** An agent's settings for passing work on. */
export const handoverSettings = {
  /** Where it may hand over or delegate to, written like a caller's `allow`. */
  handsOffTo: list(z.string().min(1)).optional(),
  /** The caller that it logs in as, to delegate. */
  caller: z.string().min(1).optional(),
};
