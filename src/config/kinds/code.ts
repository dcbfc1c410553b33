/** The kinds that are defined in code. Their exact types are in `gateway.ts`, since this folder can't import them. */

import * as z from "zod";
import { isObject, jsonObject } from "../../../protocol/json.ts";
import { cacheSettings } from "./common.ts";
import { defineKind } from "./kind.ts";

/** A plain function. */
export const functionKind = defineKind({
  name: "run",
  settings: {
    run: z
      .custom<(request: never) => unknown>((value) => typeof value === "function", "expected a function")
      .optional(),
    inputSchema: jsonObject.optional().describe("A JSON Schema for the arguments."),
    ...cacheSettings,
  },
  isCode: true,
  credentials: () => [],
});

/** The program's own implementation of the `Agent` port. */
export const adapterKind = defineKind({
  name: "adapter",
  settings: {
    adapter: z.custom<object>((value) => isObject(value) && "send" in value, "expected an Agent").optional(),
    ...cacheSettings,
  },
  isCode: true,
  credentials: () => [],
});
