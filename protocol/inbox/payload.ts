import * as z from "zod";
import { type Part, partSchema } from "../a2a/model.ts";
import { sha256 } from "../encoding.ts";
import { WaybillError } from "../errors.ts";
import { claimsSchema, type HandleClaims } from "../handle/claims.ts";
import { check, type JsonObject, jsonObject } from "../json.ts";

const [refSchema] = claimsSchema.shape.payload.options;
const wholeSchema = z.object({
  skill: z.string().optional(),
  parts: z.array(partSchema),
  context: jsonObject.optional(),
});

export interface WholePayload {
  skill?: string;
  parts: Part[];
  context?: JsonObject;
}

/** A verified handle's payload with each spilled piece in its place, and checked against the digest that was signed. */
export async function wholePayload(
  payload: HandleClaims["payload"],
  read: (url: string) => Promise<string>,
): Promise<WholePayload> {
  const resolve = async (piece: unknown): Promise<unknown> => {
    const ref = refSchema.safeParse(piece).data?.ref;
    if (!ref) return piece;
    const text = await read(ref.url);
    if ((await sha256(text)) === ref.sha256) return JSON.parse(text);
    throw new WaybillError("HANDLE_BAD_SIGNATURE", "A spilled piece does not have the digest that its handle names.");
  };
  const resolveEach = async ({ skill, parts, context }: Exclude<typeof payload, { ref: unknown }>) => {
    const pieces: unknown[] = [];
    for (const part of parts) pieces.push(await resolve(part));
    return { skill, parts: pieces, context: await resolve(context) };
  };
  const whole = await ("ref" in payload ? resolve(payload) : resolveEach(payload));
  return check(wholeSchema, whole, "HANDLE_MALFORMED", "payload");
}
