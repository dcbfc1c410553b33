/** The optional parameters of a query or a header, as the OpenAPI document describes them. */

import * as z from "zod";

export const textParam = (description: string) => z.string().optional().describe(description);

export const numberParam = (description: string) => z.int().nonnegative().optional().describe(description);

export const ticketParam = textParam("From a handle, in place of a login.");
