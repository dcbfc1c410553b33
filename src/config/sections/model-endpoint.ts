import * as z from "zod";
import { jsonObject } from "../../../protocol/json.ts";
import { count, duration, headers, headerValue, httpUrl, list, scalar } from "../units.ts";

/** The request fields that the gateway fills from the conversation, which `params` may not override. */
const RESERVED_PARAMS = ["model", "messages", "tools", "input", "n"];

const price = scalar.pipe(z.string().regex(/^\d+(\.\d+)?$/, "expected a price per million tokens")).transform(Number);

/** Also accepts the URL of an operation, which people often paste. The query is kept: Azure has its version there. */
const baseUrl = httpUrl.transform((given) => {
  const url = new URL(given);
  url.pathname = url.pathname.replace(/(\/chat\/completions|\/embeddings)?\/*$/, "");
  return url.href;
});

/** One model behind an OpenAI-compatible API. */
export const endpointSetting = z
  .strictObject({
    url: baseUrl.describe("The API's base URL."),
    name: scalar.pipe(z.string().min(1, "expected the model's name")).describe("What it is called."),
    key: headerValue.optional().describe("The API's key."),
    auth: z
      .strictObject({ bearer: headerValue.describe("Sent as Authorization: Bearer.") })
      .optional()
      .describe("How we log in to it: a bearer, in place of key."),
    headers: headers.optional().describe("Sent with every request."),
    price: z
      .strictObject({
        input: price.describe("Per million tokens that it reads."),
        output: price.describe("Per million tokens that it writes."),
      })
      .optional()
      .describe("Per million tokens."),
    /** It runs until the reply has ended. */
    timeout: duration.optional().describe("For one attempt."),
    retries: count(0).optional().describe("How many more tries are made."),
    /** `null` removes a field that the gateway would send. */
    params: jsonObject
      .refine(
        (params) => !RESERVED_PARAMS.some((key) => key in params),
        `params can't set ${RESERVED_PARAMS.join(", ")}`,
      )
      .optional()
      .describe("More fields of the request, such as temperature."),
  })
  .refine(({ key, auth }) => !(key && auth), { path: ["auth"], error: "it has a key already; keep one" });

export type Endpoint = z.output<typeof endpointSetting>;

export const endpointsSetting = list(endpointSetting)
  .refine((all) => all.length > 0, "expected at least one model")
  .describe("An OpenAI-compatible endpoint, or several to try in their order.");

/** What a reply cost, in the currency of `price`. */
export function costOf({ price }: Endpoint, usage: { input: number; output: number }): number {
  return price ? (usage.input * price.input + usage.output * price.output) / 1e6 : 0;
}
