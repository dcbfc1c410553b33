import { flag } from "../config/units.ts";

export const pinSettings = { pin: flag.default(false) };
