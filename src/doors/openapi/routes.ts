import { type Door, expectMethod } from "../http/request-context.ts";
import { json, problem } from "../http/respond.ts";

/** What the gateway publishes about itself. Neither tells anything of one gateway's settings. */
export const descriptionRoutes: Record<string, Door> = {
  "/openapi.json": published(async () => (await import("./document.ts")).openApiDocument()),
  "/waybill.schema.json": published(async () => (await import("../../config/json-schema.ts")).configJsonSchema()),
};

function published(make: () => Promise<object>): Door {
  let made: object | undefined;
  return {
    isOpen: true,
    async serve({ c }) {
      expectMethod(c, "GET");
      made ??= await make();
      return json(made, 200, { "cache-control": "max-age=60" });
    },
    refuse: problem,
  };
}
