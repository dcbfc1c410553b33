import * as z from "zod";
import { httpUrl, list, scalar } from "../units.ts";
import { cacheSettings, httpSettings } from "./common.ts";
import { defineKind } from "./kind.ts";

export const METHODS = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"] as const;

const method = z.preprocess((name: string) => String(name).toUpperCase(), z.enum(METHODS));

export const openApiKind = defineKind({
  name: "openapi",
  settings: {
    openapi: z
      .string()
      .trim()
      .refine(
        (place) => (isUrl(place) ? URL.canParse(place) : place !== "" && !place.includes("://")),
        "expected a file's path, or a URL that begins with http:// or https://",
      )
      .optional()
      .describe("An HTTP API's OpenAPI or Swagger document, as a file or a URL."),
    baseUrl: httpUrl.optional().describe("Where the API is, in place of the document's servers."),
    methods: list(method).optional().describe("Offers only the operations that have one of these methods."),
    tags: list(scalar).optional().describe("Offers only the operations that have one of these tags."),
    ...httpSettings,
    ...cacheSettings,
  },
  hasOnlyTools: true,
  hasTrueHints: true,
  address: ["openapi", "baseUrl"],
  url: ({ openapi = "", baseUrl }) => baseUrl ?? (isUrl(openapi) ? openapi : undefined),
  check({ baseUrl, auth }, { complain }) {
    if (auth?.grant && !baseUrl) complain(["baseUrl"], "is missing; a grant's tokens are asked for this address");
  },
});

export function isUrl(place: string): boolean {
  return /^https?:\/\//i.test(place);
}
