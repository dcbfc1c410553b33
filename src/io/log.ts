import { WaybillError } from "../../protocol/errors.ts";

export const LEVELS = ["debug", "info", "warn", "error"] as const;

export type LogLevel = (typeof LEVELS)[number];

/** Takes one line for the operator. Lines pass the boundary first, and never hold a payload. */
export type Log = (level: LogLevel, message: string, fields?: Record<string, string | number | undefined>) => void;

/** Warnings and errors as JSON lines, so that what an agent wrote stays one quoted value. */
export const consoleLog: Log = logFrom("warn", (level, message, fields) => {
  console.error(JSON.stringify({ time: new Date().toISOString(), level, message, ...fields }));
});

/** A log without the lines below a level. */
export function logFrom(least: LogLevel, log: Log): Log {
  const shown = LEVELS.slice(LEVELS.indexOf(least));
  return (level, message, fields) => {
    if (shown.includes(level)) log(level, message, fields);
  };
}

/** One of some words, from a variable such as `WAYBILL_LOG_LEVEL`. */
export function choiceIn<T extends string>(env: object, name: string, choices: readonly T[]): T | undefined {
  const given = String(Reflect.get(env, name) ?? "").trim();
  const choice = choices.find((word) => word === given.toLowerCase());
  if (choice || !given) return choice;
  throw new WaybillError("INVALID_CONFIG", `${name} takes one of ${choices.join(", ")}.`);
}
