import * as z from "zod";
import { headerValue } from "../config/units.ts";

/** An agent's `auth` setting: what it gets from us to know who calls. */
export const authSetting = z.strictObject({ bearer: headerValue });
