import * as z from "zod";
import { list } from "../units.ts";

/** An agent's settings for passing work on. */
export const handoverSettings = {
  handsOffTo: list(z.string().min(1)).optional().describe("Where it may hand over and delegate, written as grants."),
  caller: z.string().min(1).optional().describe("The caller that it logs in as, to delegate."),
};
